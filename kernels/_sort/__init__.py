"""Keys to ranks: a sorting network, the partitions that feed it, and tallies."""
