"""The tree learner's split searches, which share nothing with the pass."""
