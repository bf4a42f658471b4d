"""Hand-built heads as explicit matrices."""
