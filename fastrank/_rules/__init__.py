"""How rankings are merged and judged: one record for each fuser and each metric."""
