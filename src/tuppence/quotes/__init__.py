"""What a task is likely to cost, before it runs."""
