-- The words of each task that a person sent, as store/search.py prepares them. The rowid is the task's number.
CREATE VIRTUAL TABLE task_words USING fts5 (
    id, prompt, answer, columnsize = 0, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
INSERT INTO task_words (rowid, id, prompt, answer)
SELECT number, id,
    searchable(CASE WHEN NOT pruned THEN coalesce(
        (SELECT CAST(json_extract(data, '$.request.prompt') AS BLOB) FROM events
            WHERE task_id = tasks.id AND seq = 1 AND json_valid(data)),
        CAST(title AS BLOB)
    ) END),
    searchable(CAST(answer AS BLOB))
FROM tasks WHERE parent_id IS NULL;
DROP INDEX tasks_by_title;

-- An alert's cause, as JSON (store/alerts.py); the last attempt before it was last seen; and whether it was cleared.
ALTER TABLE alerts ADD COLUMN cause TEXT;
ALTER TABLE alerts ADD COLUMN after_attempt INTEGER;
ALTER TABLE alerts ADD COLUMN cleared INTEGER NOT NULL DEFAULT 0;
