"""A model's inputs: text, token ids and conversations, given in Python or in a file."""
