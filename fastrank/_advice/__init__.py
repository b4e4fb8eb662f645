"""Scenarios and recommendations fitted to labelled scores."""
