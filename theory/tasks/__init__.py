"""The tasks. Each owns its tokens, its instances, and what may be proved about it."""
