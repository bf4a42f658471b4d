"""How heads form: a history of their scores, from our own training or from any checkpoints."""
