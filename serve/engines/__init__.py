"""The Serve apps and queues of the local tier."""
