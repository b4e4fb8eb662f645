"""Benchmarks. Run each from the project folder as `python -m bench.NAME`."""
