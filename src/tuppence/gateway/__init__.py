"""The one way to spend: bound, hold, send, settle."""
