"""Explicit vector code, which knows nothing of ranks."""
