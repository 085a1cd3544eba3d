"""Weighing a costly tool call before it is made."""
