"""Rehearsing an outage, a crash and a runaway on a copy of the user's config."""
