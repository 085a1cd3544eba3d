-- The rungs of its ladder that a task has been on. `spent_before` is what the task had cost when one began.
-- `passed` is what routing learns from, and is null where there is no evidence either way.
CREATE TABLE rungs (
    task_id TEXT NOT NULL REFERENCES tasks (id),
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    model TEXT NOT NULL,
    effort TEXT,
    spent_before INTEGER NOT NULL,
    cost INTEGER NOT NULL DEFAULT 0,
    outcome TEXT NOT NULL DEFAULT 'running',
    reason TEXT,
    undone INTEGER NOT NULL DEFAULT 0,
    passed INTEGER,
    PRIMARY KEY (task_id, number)
) WITHOUT ROWID;
CREATE INDEX rungs_by_kind ON rungs (kind, at) WHERE number = 1;
