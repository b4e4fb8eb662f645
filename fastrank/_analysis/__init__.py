"""What the sums say: means, standard errors and results."""
