-- Changes to files are recorded from here on, in a database of their own. Earlier tasks must say that theirs are not.
INSERT INTO settings SELECT 'last_task_without_files', number FROM tasks ORDER BY number DESC LIMIT 1;
