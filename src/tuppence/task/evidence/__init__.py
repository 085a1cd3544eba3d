"""What a task was asked, did and claims, read without a model."""
