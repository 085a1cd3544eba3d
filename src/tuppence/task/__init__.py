"""What the features of a running task share: its context, verdicts, limits, prompt and evidence."""
