"""Finding a tool among many, by meaning and by words."""
