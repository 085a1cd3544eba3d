-- What is remembered for a key, or with no key for the operator. Ids are never used again, so a late answer
-- cannot reach another fact. A proposal that `forgets` a fact has a copy of its words.
-- A forgotten fact keeps only the key of the call that forgot it, so that repeating the call forgets no other.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key_id TEXT REFERENCES keys (id),
    status TEXT NOT NULL CHECK (status IN ('accepted', 'proposed', 'forgotten')),
    fact TEXT NOT NULL,
    gist TEXT NOT NULL,
    forgets INTEGER,
    reason TEXT,
    task_id TEXT,
    forgotten_by TEXT,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL
);
CREATE INDEX memories_by_owner ON memories (key_id, status, gist);
