"""Facts that are remembered for an owner, and given to their later tasks."""
