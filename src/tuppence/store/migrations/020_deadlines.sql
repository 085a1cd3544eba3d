-- When the answer is needed, for a task that said so.
ALTER TABLE tasks ADD COLUMN deadline_at REAL;
CREATE INDEX tasks_by_batch ON tasks (batch, status) WHERE batch IS NOT NULL;

-- The route of an attempt, and its price as a share of the ordinary one.
ALTER TABLE attempts ADD COLUMN route TEXT NOT NULL DEFAULT 'ordinary';
ALTER TABLE attempts ADD COLUMN price_factor REAL NOT NULL DEFAULT 1;
-- A parked hold belongs to a wave, and outlives its task's run. At midnight it is carried into the new day.
ALTER TABLE attempts ADD COLUMN parked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN carried_at REAL;
DROP INDEX attempts_held;
CREATE INDEX attempts_held ON attempts (task_id) WHERE state = 'held' AND NOT parked;
CREATE INDEX attempts_parked ON attempts (day) WHERE state = 'held' AND parked;

-- The part of `held` that is parked.
ALTER TABLE accounts ADD COLUMN parked INTEGER NOT NULL DEFAULT 0 CHECK (parked >= 0);

CREATE TABLE waves (
    id TEXT PRIMARY KEY,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    route TEXT NOT NULL,
    lane TEXT NOT NULL,
    size INTEGER NOT NULL,
    made_at REAL NOT NULL,
    mark TEXT,
    remote_ids TEXT NOT NULL DEFAULT '[]',
    is_sure INTEGER NOT NULL DEFAULT 0,
    trouble_since REAL,
    outcome TEXT,
    ended_at REAL,
    replies INTEGER NOT NULL DEFAULT 0,
    most_output INTEGER NOT NULL DEFAULT 0,
    -- Nothing of it is left to delete at the provider.
    is_closed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX waves_open ON waves (provider) WHERE NOT is_closed;
CREATE INDEX waves_by_route ON waves (model, route, ended_at);

-- A call is queued, then in a wave, then ended. Its row goes when its task has taken the result.
CREATE TABLE parked_calls (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL REFERENCES tasks (id),
    provider TEXT NOT NULL,
    -- Calls of one lane may share a wave: they have the same model, route, batch and key.
    lane TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'sent', 'ended')),
    is_wanted INTEGER NOT NULL DEFAULT 1,
    parked_at REAL NOT NULL,
    send_by REAL NOT NULL,
    give_up_at REAL NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    wave_id TEXT REFERENCES waves (id),
    attempt_id TEXT,
    is_trimmed INTEGER NOT NULL DEFAULT 0,
    hold TEXT NOT NULL,
    body_bytes INTEGER NOT NULL,
    result TEXT,
    body TEXT
);
CREATE INDEX parked_by_state ON parked_calls (state, provider, lane, parked_at, give_up_at);
CREATE INDEX parked_by_wave ON parked_calls (wave_id) WHERE wave_id IS NOT NULL;
CREATE INDEX parked_by_task ON parked_calls (task_id);
