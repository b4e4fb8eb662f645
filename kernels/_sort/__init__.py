"""Keys to ranks: a sorting network, the columns and cells that feed it, and tallies."""
