"""Evidence about a task, gathered without a model: what was asked, what was done, and what the answer claims."""
