"""Checking and repairing a local model's tool steps."""
