"""Find kinds of positives that some models miss, and kinds of negatives that fool some.

Each score is first put on the scale where that model's negatives are standard normal. A kind is a
*pattern*, which says for each model whether it scores the kind as a positive: that is, by a normal
distribution with a mean and a spread of the model's own. A class is a mixture of its ordinary
pattern and some others, fitted by the EM algorithm. A pattern stays only if it pays for itself in
likelihood.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from .._base.containers import Mask
from .._model.correlation import PRIOR_POSITIVES
from ..kernels._arrays import F64s

#: With more models there are too many patterns to search.
MOST_MODELS = 20
#: Of the rows' commonest patterns, the first few and the most promising few are fitted together.
_COMMONEST, _FITTED = 100, 6
#: The search reads at most so many rows: any of the positives, and the highest of the negatives.
_ROWS = 2000
_ITERATIONS = 40
#: No latent normal is taken to be larger.
_FARTHEST = 12
#: A kind is dropped if it leaves the rows' top as empty as it is with at most this chance.
_UNLIKELY = 0.005


class Mixture(NamedTuple):
    """One class's kinds, of which the first is the ordinary one."""

    patterns: Mask  # (kinds, models)
    shares: F64s
    means: F64s  # (models,): of a score that is given as to a positive
    spreads: F64s
    correlation: F64s
    df: float | None = None  # of Student's copula

    def residuals(self, x: F64s) -> F64s:
        """(kinds, rows, models): the latent normals that each kind would need for some scores."""
        return np.where(self.patterns[:, None], (x - self.means) / self.spreads, x)

    def log_densities(self, x: F64s) -> F64s:
        """(kinds, rows), but for a constant."""
        z = joined = self.residuals(x).clip(-_FARTHEST, _FARTHEST)
        if self.df:
            grid = np.linspace(-_FARTHEST, 0, 401)
            students = stats.t.ppf(special.ndtr(grid), self.df)
            joined = np.copysign(np.interp(-abs(z), grid, students), z)
        matrix = 0.99 * self.correlation + 0.01 * np.eye(len(self.means))
        squares = (joined @ np.linalg.inv(matrix) * joined).sum(-1)
        found = -squares / 2
        if self.df:
            found = -(self.df + len(self.means)) / 2 * np.log1p(squares / self.df)
            found += ((self.df + 1) / 2 * np.log1p(joined**2 / self.df) - z * z / 2).sum(-1)
        scales = self.patterns @ np.log(self.spreads) + np.linalg.slogdet(matrix)[1] / 2
        return np.asarray(found - scales[:, None])

    def chances(self, x: F64s) -> F64s:
        """(kinds, rows): how likely each row is to be of each kind."""
        return np.asarray(special.softmax(self.log_densities(x) + np.log(self.shares)[:, None], 0))

    def of(self, kinds: Mask) -> "Mixture":
        """The mixture of only some kinds."""
        shares = self.shares[kinds]
        return self._replace(patterns=self.patterns[kinds], shares=shares / shares.sum())


def _shaped(mixture: Mixture, x: F64s, chances: F64s) -> Mixture:
    """The positives' means, spreads and correlations, given their chances of being of each kind."""
    seen = chances.T @ mixture.patterns + 1e-9
    means = np.average(x, 0, seen)
    squares = (seen * (x - means) ** 2).sum(0)
    spreads = np.sqrt((squares + PRIOR_POSITIVES) / (seen.sum(0) + PRIOR_POSITIVES))
    mixture = mixture._replace(means=means, spreads=spreads)
    z = mixture.residuals(x)
    scatter = np.einsum("kr,krm,krn->mn", chances, z, z, optimize=True)
    scatter += PRIOR_POSITIVES * np.eye(len(means))
    lengths = np.sqrt(scatter.diagonal())
    return mixture._replace(correlation=scatter / np.outer(lengths, lengths))


class _Search(NamedTuple):
    """Some rows of one class, and how many more are surely ordinary."""

    x: F64s
    ordinary: int
    shapes: bool  # whether they decide the means, spreads and correlations too

    def fitted(self, mixture: Mixture) -> tuple[float, Mixture]:
        """The log likelihood that EM reaches from a mixture, and the mixture that has it."""
        logs = mixture.log_densities(self.x)
        for _ in range(_ITERATIONS):
            chances = special.softmax(logs + np.log(mixture.shares)[:, None], 0)
            counts = chances.sum(1) + 1e-6
            counts[0] += self.ordinary + 1
            mixture = mixture._replace(shares=counts / counts.sum())
            if self.shapes:
                mixture = _shaped(mixture, self.x, chances)
                logs = mixture.log_densities(self.x)
        of_rows = special.logsumexp(logs, 0, mixture.shares[:, None]).sum()
        return float(of_rows + self.ordinary * math.log(mixture.shares[0])), mixture

    def best(self, plain: Mixture, fewest_changed: int) -> Mixture:
        """The mixture of those patterns that pay, each of which differs in at least some models."""
        (base,), size = plain.patterns, len(self.x) + self.ordinary
        as_positive = stats.norm.logpdf(self.x, plain.means, plain.spreads)
        alarms = (as_positive > stats.norm.logpdf(self.x)) & (self.x > 0)
        seen, counts = np.unique(alarms, axis=0, return_counts=True)
        common = seen[(-counts).argsort(kind="stable")]
        tried = np.vstack([~base, common[(common != base).sum(1) >= fewest_changed][:_COMMONEST]])

        def beside_the_base(patterns: Mask) -> Mixture:
            shares = np.append(0.9, np.full(len(patterns), 0.1) / len(patterns))
            return plain._replace(patterns=np.vstack([base, patterns]), shares=shares)

        quick = self._replace(shapes=False)
        promise = np.array([quick.fitted(beside_the_base(each[None]))[0] for each in tried])
        chosen = np.vstack([tried[:_FITTED], tried[(-promise).argsort()[:_FITTED]]])
        fit, mixture = self.fitted(beside_the_base(np.unique(chosen, axis=0)))
        # A pattern must pay for its share, as in Schwarz's criterion, and for being picked.
        price = math.log(size) / 2 + len(base) * math.log(2) + 2
        while (count := len(mixture.shares)) > 1:
            fewer = (self.fitted(mixture.of(np.arange(count) != kind)) for kind in range(1, count))
            rival = max(fewer, key=lambda each: each[0])
            if fit - rival[0] > price:
                break
            fit, mixture = rival
        return mixture


def one_kind(x: F64s) -> Mixture:
    """The mixture of ordinary positives alone, given their (rows, models) scores."""
    models = x.shape[1]
    every, ones = np.ones((1, models), bool), np.ones(models)
    plain = Mixture(every, np.ones(1), ones, ones, np.eye(models))
    return _shaped(plain, x, np.ones((1, len(x))))


def positive_kinds(x: F64s) -> Mixture:
    """The mixture that some positives' scores show."""
    rows = np.random.default_rng(0).permutation(x)[:_ROWS]
    # What one model of several misses is a matter of its own curve.
    return _Search(rows, 0, shapes=True).best(one_kind(x), min(2, x.shape[1] - 1))


def negative_kinds(x: F64s, plain: Mixture, of_positives: F64s) -> Mixture:
    """The mixture that some negatives' scores show, given that of the ordinary ones alone."""
    highest = x[np.argsort(-np.sort(x, axis=1)[:, -2], kind="stable")[:_ROWS]]
    found = _Search(highest, len(x) - len(highest), shapes=False).best(plain, 2)
    # Look-alikes reach the very top of the models that they fool. False alarms that only gather
    # among the weaker positives are a matter of correlation.
    depths = np.array([0.1, 0.25, 0.5])
    seen = (x > np.quantile(of_positives, 1 - depths, axis=0)[:, None]).sum(1)
    expected = len(x) * (found.shares[:, None] * found.patterns)[:, None] * depths[:, None]
    return found.of(stats.poisson.cdf(seen, expected).min((1, 2)) > _UNLIKELY)
