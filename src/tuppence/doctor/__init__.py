"""Checks on the machine and the config, each with its fix."""
