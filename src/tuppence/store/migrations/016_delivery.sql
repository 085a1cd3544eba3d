-- Where a task's result and questions go: a place in the config, or 'telegram:CHAT' or 'telegram:CHAT:TOPIC'.
ALTER TABLE followers RENAME TO old_followers;
CREATE TABLE followers (
    task_id TEXT NOT NULL REFERENCES tasks (id),
    place TEXT NOT NULL,
    told_seq INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task_id, place)
) WITHOUT ROWID;
INSERT INTO followers SELECT task_id, channel, told_seq FROM old_followers;
DROP TABLE old_followers;

-- Messages for places, until they are in the outbox once for each channel. `places` is JSON.
CREATE TABLE notifications (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at REAL NOT NULL,
    places TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL
);

-- A channel may now be a place's name too. `question` is the id of the Ask that the message puts.
ALTER TABLE outbox ADD COLUMN title TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN question TEXT;
ALTER TABLE outbox ADD COLUMN failing_since REAL;
-- A file is sent under the name in `text`, and dropped from here once it is delivered.
ALTER TABLE outbox ADD COLUMN file BLOB;
CREATE INDEX outbox_questions ON outbox (channel, number) WHERE question IS NOT NULL;

ALTER TABLE voice_notes RENAME TO old_voice_notes;
CREATE TABLE voice_notes (
    id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    file_id TEXT NOT NULL,
    replies_to TEXT NOT NULL,
    words TEXT
);
INSERT INTO voice_notes SELECT id, 'telegram:' || chat_id, file_id, '', words FROM old_voice_notes ORDER BY rowid;
DROP TABLE old_voice_notes;
