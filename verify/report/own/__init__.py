"""`ropeproof report`: one page on a model of the user's own."""
