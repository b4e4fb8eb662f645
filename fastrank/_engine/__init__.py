"""A scenario and its options, made ready for the kernels and run through them."""
