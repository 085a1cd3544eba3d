"""Whether a task is done, and whether it is verified: rules, goals, checks, `verify` and the judge."""
