"""Tools from the operator's Python functions. Nothing is imported here, so that `tuppence.tool` stays cheap to load."""
