"""What a task changed in its workspace: recording it, showing it, and undoing it."""
