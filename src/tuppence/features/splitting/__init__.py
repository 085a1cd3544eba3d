"""Dividing a task into parts for a weaker model."""
