"""Searches over many simulations: the size that a study needs, and the best funnel for a budget."""
