"""The GPU engine's config, and fitting a model to a card."""
