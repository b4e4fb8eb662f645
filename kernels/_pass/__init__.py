"""The pass that every replicate takes: draw, rank, fuse and record."""
