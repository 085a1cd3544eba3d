"""The ToolSearch tool, and teaching the search which of its results worked."""
