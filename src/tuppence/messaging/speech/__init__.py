"""Turning voice notes into text."""
