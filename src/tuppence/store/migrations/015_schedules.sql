-- What started a task: 'schedule:NAME', 'hook:NAME', or null for a person.
ALTER TABLE tasks ADD COLUMN origin TEXT;
CREATE INDEX tasks_by_origin ON tasks (origin, key_id, number) WHERE origin IS NOT NULL;

-- What the tasks of one origin may spend together. The owner is that of its accounts: 'TYPE:KEY:NAME'.
CREATE TABLE origin_limits (owner TEXT PRIMARY KEY, daily INTEGER NOT NULL, monthly INTEGER NOT NULL) WITHOUT ROWID;

-- The task that wrote this one's prompt, where no person has read it.
ALTER TABLE tasks ADD COLUMN author_id TEXT;
CREATE INDEX tasks_in_hand ON tasks (origin)
    WHERE origin IS NOT NULL AND (status IN ('queued', 'running', 'deferred', 'waiting') OR question IS NOT NULL);

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    key_id TEXT REFERENCES keys (id),
    name TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('task', 'watch', 'reminder')),
    source TEXT NOT NULL CHECK (source IN ('config', 'person', 'agent')),
    made_by TEXT,  -- An agent's task.
    places TEXT NOT NULL,  -- JSON.
    created_at REAL NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,  -- Rises with each change, so that a firing which was overtaken is dropped.
    next_at REAL,  -- Null once a single moment has had its run.
    planned_at REAL NOT NULL,  -- When `next_at` was worked out. An earlier time shows that the clock went back.
    paused TEXT,  -- Why.
    problem TEXT,
    task_id TEXT,  -- The last run, until its end has been counted.
    held_by TEXT,  -- The last run that was reported for holding up the next.
    failed_runs INTEGER NOT NULL DEFAULT 0,
    failed_checks INTEGER NOT NULL DEFAULT 0,
    checks INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0,
    checked_at REAL,
    run_nanousd INTEGER NOT NULL,  -- As quoted.
    check_nanousd INTEGER NOT NULL
) WITHOUT ROWID;
CREATE UNIQUE INDEX schedules_by_name ON schedules (coalesce(key_id, ''), name);

-- Apart, since these can be large: the definition as JSON, and what the watch last saw.
CREATE TABLE schedule_texts (
    id TEXT NOT NULL UNIQUE REFERENCES schedules (id) ON DELETE CASCADE,
    definition TEXT NOT NULL,
    seen TEXT
);

-- The latest firings: each has a task, or else a problem.
CREATE TABLE schedule_runs (
    number INTEGER PRIMARY KEY,
    schedule_id TEXT NOT NULL REFERENCES schedules (id) ON DELETE CASCADE,
    at REAL NOT NULL,
    task_id TEXT,
    problem TEXT
);
CREATE INDEX schedule_runs_in_order ON schedule_runs (schedule_id, number);
