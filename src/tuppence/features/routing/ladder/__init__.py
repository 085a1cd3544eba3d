"""Cheap first, then check, then pay: the models that a task with evidence tries in turn."""
