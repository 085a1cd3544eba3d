"""The agent loop: the driver, a step, a tool call, and the hooks at which features run."""
