"""Scenarios and recommendations fitted to labelled scores."""

from .._renamed import finder

__getattr__ = finder("_advice")
