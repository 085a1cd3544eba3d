"""Routing: a task's kind, its tier and model, and moving up or down in mid-task."""
