"""Simulations of one scenario or of a whole study, in memory."""
