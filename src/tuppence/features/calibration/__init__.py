"""Calibration: a helper model rates a costly tool call, which may then be skipped, deferred or replaced."""
