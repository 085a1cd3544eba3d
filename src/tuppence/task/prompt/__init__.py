"""Building prompts: the system prompt, the first message, and the tools and skills that they list."""
