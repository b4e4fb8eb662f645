"""Slow, obvious twins of the kernels. They share no code with fastrank."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy import special, stats


def philox(counter, key):
    """Philox4x32-10 on Python integers."""
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (hi0, lo0), (hi1, lo1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = hi1 ^ b ^ k0, lo1, hi0 ^ d ^ k1, lo0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return a, b, c, d


def words(size, key, stream, replicate):
    """The word that each observation of a stream gets."""
    out = []
    for i in range(size):
        counter = i // 64 * 16 + i % 16, stream, replicate % 2**32, replicate >> 32
        out.append(philox(counter, (key % 2**32, key >> 32))[i % 64 // 16])
    return np.array(out, np.uint32)


def normals(words):
    """Box and Muller's transform in float64, on runs of 16 lengths and 16 angles."""
    length, angle = np.moveaxis(words.reshape(-1, 2, 16), 1, 0)
    radius = np.sqrt(-2 * np.log((length | 1) / 2**32)) * np.where(angle & 1, -1, 1)
    theta = ((angle.view(np.int32) >> 2) + 0.5) / 2**30 * np.pi / 2
    theta = np.where(angle & 2, np.pi / 2 - theta, theta)
    return np.stack([radius * np.cos(theta), radius * np.sin(theta)], 1).ravel()


def ranks(scores):
    """Midranks down each column, 1 for the highest."""
    return len(scores) + 1 - stats.rankdata(scores, axis=0)


def auc(labels, ranks):
    """By Mann and Whitney's count of pairs."""
    u = stats.mannwhitneyu(ranks[~labels], ranks[labels], method="asymptotic").statistic
    return u / (labels.sum() * (~labels).sum())


def _rerank(values):
    place = {value: i for i, value in enumerate(sorted(set(values)))}
    return stats.rankdata([place[value] for value in values])


def fuse(ranks, name, **parameters):
    """A fuser's midranks, in exact arithmetic."""
    rows = [[Fraction(rank) for rank in row] for row in ranks.tolist()]
    size, models = ranks.shape
    weights = [Fraction(str(w)) for w in parameters.get("weights") or [1] * models]
    if name in ("minavg", "maxavg", "blend"):
        weight = Fraction(str(parameters.get("weight", 0.5)))
        sides = zip(
            fuse(ranks, "max" if name == "maxavg" else "min"), fuse(ranks, "avg"), strict=True
        )
        return _rerank([weight * Fraction(a) + (1 - weight) * Fraction(b) for a, b in sides])
    top = Fraction(str(parameters.get("top", 0.1))) * size
    whole = math.lcm(*(weight.denominator for weight in weights))

    def pairs(row):
        return zip(weights, row, strict=True)

    rule = {
        "min": min,
        "max": max,
        "avg": sum,
        "median": lambda row: sorted(row)[(models - 1) // 2] + sorted(row)[models // 2],
        "minavg_raw": lambda row: min(row) + sum(row) / models,
        "product": lambda row: math.prod(r ** int(w * whole) for w, r in pairs(row)),
        "rrf": lambda row: (
            -sum(w / (Fraction(str(parameters.get("k", 60))) + r) for w, r in pairs(row))
        ),
        "ecr": lambda row: (
            -special.logsumexp([-float(r) / (parameters["sigma"] * size) for r in sorted(row)])
        ),
        "order": lambda row: sorted(row)[parameters["k"] - 1],
        "weighted": lambda row: sum(w * r for w, r in pairs(row)),
        "vote": lambda row: -sum(w for w, r in pairs(row) if r <= top),
    }[name]
    return _rerank([rule(row) for row in rows])


def fuse_scores(scores, name, weights=None):
    """The midranks under `zmean`, `zmax` or `minmax`. A constant column counts as 0."""
    origin, width = scores.mean(0), scores.std(0)
    if name == "minmax":
        origin, width = scores.min(0), np.ptp(scores, axis=0)
    scaled = (scores - origin) / np.where(np.ptp(scores, axis=0) > 0, width, np.inf)
    return ranks(scaled.max(1) if name == "zmax" else np.average(scaled, 1, weights))


def cascade(scores, keep, rank_stage=lambda seen: ranks(seen[:, -1])):
    """A funnel's midranks. `rank_stage` ranks a stage's rows by the models that they have seen."""
    size, rows = len(scores), np.arange(len(scores))
    keys = np.zeros((size, 2))
    for stage in range(scores.shape[1]):
        own = rank_stage(scores[rows, : stage + 1]) if stage else ranks(scores[:, 0])
        keys[rows] = np.c_[np.full(len(rows), -stage), own]
        if stage < len(keep):
            most = Fraction(str(keep[stage])) * (size if keep[stage] < 1 else 1)
            rows = rows[[(own <= rank).sum() <= most for rank in own]]
        if not len(rows):
            break
    return _rerank(list(map(tuple, keys)))


def metric(labels, ranks, label):
    """A metric, by scikit-learn or from its definition."""
    from sklearn import metrics

    name, _, argument = label.partition("@")
    if name == "ap":
        return metrics.average_precision_score(labels, -ranks)
    if name in ("auc", "pauc"):
        return metrics.roc_auc_score(labels, -ranks, max_fpr=float(argument or 1))
    fpr, tpr, _ = metrics.roc_curve(labels, -ranks, drop_intermediate=False)
    if name == "tpr":
        return np.interp(float(argument) + 1e-13, fpr, tpr)
    if name == "fpr":
        return np.interp(float(argument) - 1e-13, tpr, fpr)
    if name == "eer":
        return np.interp(1, fpr + tpr, fpr)
    found = tpr * labels.sum()
    return np.interp(int(argument), found + fpr * (~labels).sum(), found) / int(argument)


def untied_metric(ranks, size, label):
    """A metric of the positives' distinct ranks, from its definition."""
    name, _, argument = label.partition("@")
    ranks, count = np.sort(ranks), len(ranks)
    if name == "mrr":
        return 1 / ranks[0]
    if name == "depth":
        return ranks[math.ceil(Fraction(argument) * count) - 1]
    if name == "bedroc":  # Truchon and Bayly's equations 34 and 36
        alpha, ratio = float(argument), count / size
        rie = (
            np.exp(-alpha * ranks / size).mean() * size * np.expm1(alpha / size) / -np.expm1(-alpha)
        )
        scale = (
            ratio * np.sinh(alpha / 2) / (np.cosh(alpha / 2) - np.cosh(alpha / 2 - alpha * ratio))
        )
        return rie * scale + 1 / (1 - np.exp(alpha * (1 - ratio)))
    top = math.ceil(Fraction(argument) * size) if name == "ef" else int(argument)
    hits = ranks[ranks <= top]
    if name == "ndcg":
        return (1 / np.log2(hits + 1)).sum() / (1 / np.log2(np.arange(min(top, count)) + 2)).sum()
    return len(hits) / {"hits": 1, "recall": count, "ef": top * count / size}[name]


def mean_over_orders(labels, ranks, label):
    """`untied_metric`, averaged over every way to order the ties."""
    ties = []
    for rank in set(ranks[labels]):
        above, tied = (ranks < rank).sum(), ranks == rank
        places = range(above + 1, above + tied.sum() + 1)
        ties.append(itertools.combinations(places, labels[tied].sum()))
    orders = (np.concatenate(choice) for choice in itertools.product(*ties))
    return np.mean([untied_metric(order, len(labels), label) for order in orders])


def delong_variance(labels, first, second=None):
    """The variance of an AUC, or of a difference of two, from every pair's outcome."""
    wins = sum(
        sign * (np.sign(ranks[~labels] - ranks[labels, None]) + 1) / 2
        for sign, ranks in ((1, first), (-1, second))
        if ranks is not None
    )
    return sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))


def lattice_words(shifts, observations, number, multiplier, salt):
    """A stream's point `number` for some observations, given their shifts."""
    out, step = [], int(f"{number:032b}"[::-1], 2) * multiplier
    for shift, observation in zip(shifts.tolist(), observations, strict=True):
        a = (observation + salt) * 0x9E3779B1 % 2**32
        a = ((a ^ a >> 15) * 0x85EBCA6B % 2**32) >> 8 | 1
        word = (step * a + shift) % 2**32
        out.append(2 * word if word < 2**31 else 2**33 - 1 - 2 * word)
    return out


def rank_distribution(positives, negatives, auc, spread=1.0):
    """P(a binormal positive has each rank), by convolving binomials along a fine grid."""
    step = 0.25 * min(1, 1 / spread) / math.sqrt(positives + negatives + 4)
    total = np.zeros(positives + negatives)
    for z in np.arange(-8.5, 8.5, step):
        x = stats.norm.ppf(auc) * math.hypot(1, spread) + spread * z
        own = stats.binom.pmf(np.arange(positives), positives - 1, stats.norm.sf(z))
        other = stats.binom.pmf(np.arange(negatives + 1), negatives, max(stats.norm.sf(x), 1e-99))
        total += step * stats.norm.pdf(z) * np.convolve(own, other)
    return total


def chi_square(counts, probabilities):
    """The p-value of counts, with neighbouring cells merged until each expects about 20."""
    expected = probabilities * counts.sum()
    cell = np.minimum((expected.cumsum() - expected) // 20, max(counts.sum() // 20 - 2, 0)).astype(
        int
    )
    observed, expected = np.bincount(cell, counts), np.bincount(cell, expected)
    used = expected > 0
    distance = ((observed[used] - expected[used]) ** 2 / expected[used]).sum()
    return stats.chi2.sf(distance, used.sum() - 1)
