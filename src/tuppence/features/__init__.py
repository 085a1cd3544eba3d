"""The mechanisms of the agent loop, a folder each. They do not import each other, and agent/hooks.py lists them."""
