"""What every layer uses: errors, checks, limits, seeds, files and tables."""
