"""Schedules: tasks, watches and reminders that start by themselves."""
