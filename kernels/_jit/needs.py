"""What a job may need beyond the plainest one. Each need is a bit, so they add up with `|`.

A `Deferred` kernel names the needs that lead to it. A scenario, a program and a recording each have
one function that says what they need, and none of those knows a kernel by its name.
"""

import itertools

_BITS = (1 << place for place in itertools.count())

# How ranks come about.
PLAIN_DRAWS, SAMPLED_DRAWS, SHARED_DRAWS, SPARSE_DRAWS = itertools.islice(_BITS, 4)
LONG_LISTS, BANKS, THREADS = itertools.islice(_BITS, 3)
# What the models have.
TIES, CORRELATION, COPULA, WARPS, SUBTYPES, LOOK_ALIKES, RESAMPLING = itertools.islice(_BITS, 7)
# What a program has.
SCORES, RANDOM_TIES, WIDE_STEPS, FORMULAS, QUICK_KEYS, BLENDS, STAGES = itertools.islice(_BITS, 7)
# What is recorded.
CURVES, PLACEMENTS, RARER_METRICS, EXACT_SUMS, HISTOGRAMS = itertools.islice(_BITS, 5)


def those(*pairs: tuple[int, object]) -> int:
    """The needs, among some (need, reason) pairs, whose reason is true."""
    found = 0
    for need, reason in pairs:
        if reason:
            found |= need
    return found
