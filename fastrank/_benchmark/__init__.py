"""The comparison with NumPy, which `fastrank bench` and the performance page share."""
