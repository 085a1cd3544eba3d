"""Hooks: signed requests from other services, each of which starts a task."""
