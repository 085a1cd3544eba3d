"""Restricting a profile whose tools keep breaking."""
