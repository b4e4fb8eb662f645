"""Random monotone fusers, and the exact law of a negative's value under each.

A fuser is a tree of `min`, `max` and sums, in which each model stands once and any node may have a
scale factor. One compiled function serves all trees, since compiling each would take far longer
than thinning it. To check many more than the tests do:

    python -m tests.random_fusers START STOP
"""

import sys

import numba
import numpy as np

import fastrank as fr

LEAF, MIN, MAX, SUM = range(4)
TREES, MOST_MODELS = 4000, 8


def _grown(rng, models):
    """A tree in postfix order, as rows of (kind, model, scale)."""
    scale = 10 ** rng.uniform(0, 6) if rng.random() < 0.3 else 1.0
    if len(models) == 1:
        return [(LEAF, models[0], scale)]
    cut = rng.integers(1, len(models))
    kind = rng.choice([MIN, MAX, SUM], p=[0.4, 0.4, 0.2])
    return [*_grown(rng, models[:cut]), *_grown(rng, models[cut:]), (kind, 0, scale)]


def _forest():
    rng = np.random.default_rng(29)
    models = rng.integers(2, MOST_MODELS + 1, TREES)
    nodes = np.zeros((TREES, 2 * MOST_MODELS - 1, 3), np.float32)
    for nodes_of_one, count in zip(nodes, models, strict=True):
        nodes_of_one[: 2 * count - 1] = _grown(rng, rng.permutation(count))
    return nodes, models.tolist()


NODES, MODELS = _forest()


@numba.njit
def tree(ranks, number):
    stack, depth = np.empty(MOST_MODELS), 0
    for kind, model, scale in NODES[int(number), : 2 * len(ranks) - 1]:
        if kind == LEAF:
            value = ranks[int(model)]
        else:
            depth -= 2
            a, b = stack[depth], stack[depth + 1]
            value = min(a, b) if kind == MIN else max(a, b) if kind == MAX else a + b
        stack[depth], depth = scale * value, depth + 1
    return stack[0]


def folded(number, leaf, joins, scaled):
    """Work up a tree, given what to make of a model, of each kind of node, and of a scale."""
    stack = []
    for kind, model, scale in NODES[number, : 2 * MODELS[number] - 1].tolist():
        node = leaf(int(model)) if kind == LEAF else joins[kind](stack.pop(-2), stack.pop())
        stack.append(node if scale == 1 else scaled(scale, node))
    return stack[0]


def written(number):
    names = {MIN: "min({}, {})".format, MAX: "max({}, {})".format, SUM: "({} + {})".format}
    return folded(number, "r{}".format, names, "{:.3g} * {}".format)


def _law_of_sum(first, second):
    """P(A + B <= t) is the parts with A and with B under t / 2, less their overlap."""
    grid = np.exp(np.arange(-1, 150, 0.05))
    shares = np.append(0, np.exp(np.linspace(-12, 0, 121)) / 2)
    edges = grid[:, None] * shares
    rest = grid[:, None] - (edges[:, 1:] + edges[:, :-1]) / 2
    chances = (np.diff(second(edges)) * first(rest) + np.diff(first(edges)) * second(rest)).sum(1)
    logs = np.log(np.maximum(chances - first(grid / 2) * second(grid / 2), 1e-300))
    return lambda t: np.exp(np.interp(np.log(t + 1e-300), np.log(grid), logs, left=-np.inf))


def law(number, positive_ranks, negatives):
    """The chance that a negative's value is at most t, given (replicates, models, positives)."""

    def leaf(model):
        # Of the first k ranks, the negatives have all that the positives do not.
        taken, replicates = np.sort(positive_ranks[:, model].ravel()), len(positive_ranks)
        return lambda t: np.minimum(
            (np.floor(t) - taken.searchsorted(t, "right") / replicates) / negatives, 1
        )

    joins = {
        MIN: lambda a, b: lambda t: (first := a(t)) + b(t) * (1 - first),
        MAX: lambda a, b: lambda t: a(t) * b(t),
        SUM: _law_of_sum,
    }
    return folded(number, leaf, joins, lambda scale, a: lambda t: a(t / scale))


def worst_error(number, replicates=512):
    """How far thinning is from the law, as a share of the rank, in the worst band of ranks."""
    negatives = 10 ** (7, 9, 12, 12)[number % 4]
    # The positives agree with each other and spread widely, so they land at every depth.
    together = {"positive": 0.7, "negative": 0}
    auc = {10**7: 0.93, 10**9: 0.95, 10**12: 0.97}[negatives]
    scenario = fr.Scenario(
        50, negatives, auc, models=MODELS[number], correlation=together, spread=1.5
    )
    fuser = fr.Fuser(tree, number=number)
    result = fr.simulate(scenario, replicates, fusers=[fuser], keep="ranks", bins=None, seed=number)
    assert result.method == "thinned"
    ranks, found = result.positive_ranks[:, :-1], result.positive_ranks[:, -1]

    joins = {MIN: np.minimum, MAX: np.maximum, SUM: np.add}
    values = folded(number, lambda model: ranks[:, model], joins, np.multiply)
    positives_above = (values[:, None, :] < values[:, :, None]).sum(2)
    positives_tied = (values[:, None, :] == values[:, :, None]).sum(2)
    at_most = law(number, ranks, negatives)
    share_above = (at_most(values) + at_most(values * (1 - 1e-12))) / 2  # A tie counts a half.
    expected = positives_above + (positives_tied + 1) / 2 + negatives * share_above
    bands = np.log10(expected).astype(int).ravel()
    counts = np.bincount(bands)
    ratios = np.bincount(bands, (found / expected).ravel())[1:] / np.maximum(counts[1:], 1)
    errors = np.where(counts[1:] >= 50, ratios - 1, 0)
    return errors[abs(errors).argmax()]


if __name__ == "__main__":
    errors, refused = [], 0
    for number in range(*map(int, sys.argv[1:])):
        try:
            errors.append(worst_error(number))
        except fr.InputError:
            refused += 1
            print(number, written(number), "is refused", flush=True)
            continue
        if abs(errors[-1]) > 0.12:
            print(number, written(number), f"is off by {errors[-1]:+.0%}", flush=True)
    middle, high, worst = np.quantile(np.abs(errors), [0.5, 0.99, 1])
    print(f"{len(errors):,} answered and {refused} refused")
    print(f"errors: median {middle:.1%}, 99th percentile {high:.1%}, worst {worst:.1%}")
