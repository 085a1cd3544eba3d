"""The journal's events, and a task's state as a fold over them."""
