"""Repairing a language model, so that it reads past the context that it was trained on."""
