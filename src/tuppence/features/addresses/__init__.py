"""Asks a person before fetching a URL that the model made up and that could leak private data."""
