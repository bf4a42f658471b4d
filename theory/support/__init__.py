"""What every part needs: errors, checks of arguments, ranges of lengths, and results."""
