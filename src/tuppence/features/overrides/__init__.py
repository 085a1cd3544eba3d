"""The operator's switches: pause, a forced tier, disabled tools."""
