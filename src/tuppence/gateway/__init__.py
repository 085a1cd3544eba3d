"""The one way to spend: bound, hold, send, settle. With its retries and breakers."""
