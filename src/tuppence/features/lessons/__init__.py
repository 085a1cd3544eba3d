"""Advice and blocks that a person wrote, or accepted from a task's corrected errors."""
