"""The OpenAI- and Anthropic-compatible endpoints, which put other programs' model calls under the cap."""
