"""Asking before a model's own address carries private data away."""
