"""What a command returns, and how that is printed, saved and shown in a notebook."""
