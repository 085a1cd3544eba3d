"""Asks a person before a URL or a search that the model made up, and that could leak private data."""
