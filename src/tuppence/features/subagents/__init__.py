"""The Task tool, by which an agent hands work to a subagent."""
