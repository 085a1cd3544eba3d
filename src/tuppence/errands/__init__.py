"""Small jobs with known right outcomes, by which a model is tried before it is trusted."""
