-- Writes that reach outside a workspace. `root_id` is the task that a person sent, whose subagents share its record.
-- `arguments`, `once` and `parts` are the digests of core/writes.py. A write that had no effect has no row.
CREATE TABLE writes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL REFERENCES tasks (id),
    root_id TEXT NOT NULL,
    call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    once TEXT,
    parts TEXT NOT NULL DEFAULT '[]',
    state TEXT NOT NULL DEFAULT 'begun' CHECK (state IN ('begun', 'done', 'unknown')),
    tries INTEGER NOT NULL DEFAULT 1,
    result TEXT
);
CREATE INDEX writes_by_family ON writes (root_id, tool);
CREATE INDEX writes_by_effect ON writes (tool, once) WHERE once IS NOT NULL;
CREATE INDEX writes_begun ON writes (task_id) WHERE state = 'begun';

-- People's answers to a family's approvals. `after` is the number of the last write before the answer.
CREATE TABLE approvals (
    root_id TEXT NOT NULL,
    key TEXT NOT NULL,
    tool TEXT NOT NULL,
    approved INTEGER NOT NULL,
    after INTEGER NOT NULL,
    PRIMARY KEY (root_id, key)
) WITHOUT ROWID;

-- Tasks that can still go on have their writes so far in their journals.
WITH RECURSIVE family (id, root_id) AS (
    SELECT id, id FROM tasks WHERE parent_id IS NULL AND status != 'done' AND NOT pruned
    UNION ALL SELECT tasks.id, root_id FROM tasks JOIN family ON parent_id = family.id
), starts AS (
    SELECT task_id, root_id, min(seq) AS seq, min(at) AS at, json_extract(data, '$.key') AS key,
        json_extract(data, '$.call_id') AS call_id, json_extract(data, '$.tool') AS tool,
        sum(1 - 2 * json_extract(data, '$.withdrawn')) AS tries
    FROM family JOIN events ON task_id = family.id
    WHERE type = 'tool_started' AND json_extract(data, '$.tool') NOT IN ('Write', 'Edit', 'Bash')
    GROUP BY json_extract(data, '$.key') HAVING tries > 0
), ends AS (
    SELECT *,
        (SELECT json_extract(call.value, '$.arguments') FROM events, json_each(data, '$.message.tool_calls') AS call
            WHERE task_id = starts.task_id AND seq < starts.seq AND events.type = 'reply'
                AND json_extract(call.value, '$.id') = starts.call_id ORDER BY seq DESC LIMIT 1) AS arguments,
        (SELECT data FROM events WHERE task_id = starts.task_id AND seq > starts.seq AND type = 'tool_result'
            AND json_extract(data, '$.call_id') = starts.call_id ORDER BY seq LIMIT 1) AS result
    FROM starts
)
INSERT INTO writes (key, task_id, root_id, call_id, tool, arguments, state, tries, result)
SELECT key, task_id, root_id, call_id, tool, write_digest(tool, arguments),
    CASE WHEN result IS NULL THEN 'begun' WHEN json_extract(result, '$.status') = 'ok' THEN 'done' ELSE 'unknown' END,
    tries, json_extract(result, '$.content')
FROM ends WHERE json_extract(result, '$.status') IS NOT 'error' ORDER BY at, seq;

-- What was checked of a task's answer, as JSON.
ALTER TABLE tasks ADD COLUMN checked TEXT NOT NULL DEFAULT '[]';

-- Whether evidence decided an outcome. The router learns only from those, and from ratings.
ALTER TABLE outcomes ADD COLUMN has_evidence INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outcomes DROP COLUMN checked;
CREATE INDEX outcomes_known ON outcomes (kind, model, at) WHERE has_evidence OR good IS NOT NULL;

-- Sign-in links that have been used, and sessions that have been signed out of, until they would have expired.
CREATE TABLE spent_passes (id TEXT PRIMARY KEY, request_id TEXT NOT NULL, expires_at REAL NOT NULL) WITHOUT ROWID;
