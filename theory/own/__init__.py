"""A head of the user's own: explicit queries and keys, and its gaps over all inputs."""
