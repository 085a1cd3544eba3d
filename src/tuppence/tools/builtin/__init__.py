"""The built-in tools: files, search, the shell and the web."""
