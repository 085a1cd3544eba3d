"""The HTTP API. Each mechanism's own routes are in its folder."""
