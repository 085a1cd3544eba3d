"""The queue of tasks, and the pool of loops that runs them."""
