"""Bash, and its sandbox."""
