"""The thinned pass, whose time grows with the logarithm of the number of negatives.

A replicate holds a few rows, and each stands for some of the observations:

- every positive, and every negative in some model's *head*, which is the hundred or so that the
  model ranks highest. These *held rows* are drawn anew for each replicate, in `rows.py`.
- for each step of the fusers, a *bank* of weighted rows, which stands for all other negatives.
  `splitting.py` or `directions.py` draws it, more and more densely towards that step's top. The
  replicates of a bundle share it. The tuner chooses between the two, with the help of `scouts.py`.
  Each kind of look-alike adds rows of its own to the bank, which are planned and drawn apart.

A model's rank is counted within its head, and beyond that follows from its distribution function.
A fused rank is the sum of the weights of the rows above. `replicates.py` adds them up.
A cascade has a step for each stage, and `gates.py` says which rows go on from one to the next.
"""
