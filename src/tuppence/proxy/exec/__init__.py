"""Running another program, such as a coding agent, under the cap."""
