"""The gap between logits: on one input, and for the hand-built heads at any length."""
