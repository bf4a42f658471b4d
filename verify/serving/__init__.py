"""Writing a language model under another RoPE, and how each engine serves it."""
