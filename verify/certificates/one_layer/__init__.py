"""The whole-model proof for one layer and one hop."""
