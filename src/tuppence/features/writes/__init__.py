"""Keeping a write from happening twice."""
