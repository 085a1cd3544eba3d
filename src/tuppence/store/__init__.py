"""SQLite: the database, its migrations, the journal and its readers."""
