"""`tuppence errands`: small jobs with known right outcomes, for trying out a model."""
