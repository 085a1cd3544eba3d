"""The process in which the operator's tools and checks run. Its callers use `tools.python.client`."""
