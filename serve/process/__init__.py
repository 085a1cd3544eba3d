"""The service's own process: starting, reloading and stopping."""
