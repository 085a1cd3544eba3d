"""The Ask tool: a task waits, at no cost, for a person's answer."""
