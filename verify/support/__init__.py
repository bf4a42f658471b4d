"""What every job needs: showing and saving answers, progress, and confidence intervals."""
