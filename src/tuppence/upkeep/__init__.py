"""Backups, retention and traces."""
