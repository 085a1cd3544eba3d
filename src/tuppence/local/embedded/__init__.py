"""The embedded engine: a small model on the CPU, in a worker process."""
