"""Managing the keys of callers other than the operator."""
