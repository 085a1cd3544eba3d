"""The summary that a task leaves when it hits a limit."""
