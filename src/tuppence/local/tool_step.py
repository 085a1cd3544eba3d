"""What is wrong with a local model's reply in a task with tools, and how to ask for a better one."""
