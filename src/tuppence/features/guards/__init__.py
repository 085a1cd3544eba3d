"""Noticing a model that repeats itself, fails again and again, or gives a flawed reply."""
