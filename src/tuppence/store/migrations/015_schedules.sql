-- What started a task: 'schedule:NAME', 'hook:NAME', or null for a person.
ALTER TABLE tasks ADD COLUMN origin TEXT;
CREATE INDEX tasks_by_origin ON tasks (origin, key_id, number) WHERE origin IS NOT NULL;

-- What the tasks of one origin may spend together. The owner is that of its accounts: 'TYPE:KEY:NAME'.
CREATE TABLE origin_limits (owner TEXT PRIMARY KEY, daily INTEGER NOT NULL, monthly INTEGER NOT NULL) WITHOUT ROWID;
