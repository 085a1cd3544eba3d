"""Slower, cheaper routes for a task with a deadline."""
