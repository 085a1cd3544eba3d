-- The bytes of attached documents and of their images. The journal holds only their text and these digests.
CREATE TABLE attachments (
    task_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (task_id, digest)
);
CREATE INDEX attachments_by_digest ON attachments (digest);
