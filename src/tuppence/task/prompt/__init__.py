"""The layout of a request."""
