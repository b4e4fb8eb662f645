"""The paper's experiment: subspace ensembles against one detector that sees every feature."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from .._base.checks import Progress, checked_fraction, checked_integer, nearest_count
from .._base.containers import Mask
from .._base.errors import InputError
from .._base.table import Row, Table
from .._observed.auc import auc
from .._observed.fuse import check_fusable, fuse
from .._observed.fusion import Fusion
from .._observed.inputs import checked_labels
from .._rules.fuser import Fuser, checked_fusers
from ..kernels._arrays import F64s
from ._base import (
    Indices,
    Seed,
    draw_seed,
    input_errors,
    numbered_groups,
    run_tasks,
    seed_source,
    seeded_clone,
)
from ._subspace import MAX_MEMBERS, SubspaceEnsemble, checked_detector, checked_leave_out

MAX_SPLITS = 10_000
_RANKED_AMONG = ("test", "training")


def _training_side(positive: Mask, groups: Indices, fraction: float, seed: int) -> Mask:
    """A random share of the groups that hold a positive, and the same share of the rest."""
    rng = np.random.default_rng(seed)
    holds_positive = np.bincount(groups, positive) > 0
    chosen = np.zeros(len(holds_positive), bool)
    for kind in (np.flatnonzero(holds_positive), np.flatnonzero(~holds_positive)):
        count = min(nearest_count(fraction, len(kind)), max(len(kind) - 1, 0))
        chosen[rng.permutation(kind)[:count]] = True
    training = chosen[groups]
    if (training & ~positive).sum() < 2 or positive[~training].all():
        raise InputError(
            "a split needs two negatives to train on and one to test; "
            "give more rows or groups, or train on another fraction of them"
        )
    return np.asarray(training)


def _split_aucs(
    ensemble: SubspaceEnsemble, X: F64s, positive: Mask, training: Mask, fusers: Sequence[Fuser]
) -> list[float]:
    """The baseline's AUC, and then each fuser's for each of `_RANKED_AMONG`."""
    negatives, test = X[training & ~positive], X[~training]
    baseline = seeded_clone(ensemble.detector, ensemble.random_state).fit(negatives)
    ensemble.fit(negatives)
    scores, reference = ensemble.member_scores(test), ensemble.member_scores(negatives)
    rankers = [-baseline.score_samples(test)]
    rankers += [fuse(scores, fuser, threads=1) for fuser in fusers]
    rankers += [Fusion.fit(reference, fuser).score(scores) for fuser in fusers]
    return [float(auc(positive[~training], ranker)) for ranker in rankers]


def _paired(aucs: F64s, baseline: F64s) -> dict[str, float]:
    gain = aucs - baseline
    se = float(gain.std(ddof=1)) / math.sqrt(len(gain))
    pvalue = float(stats.t.sf(gain.mean() / se, len(gain) - 1)) if se else math.nan
    return {"auc": float(aucs.mean()), "gain": float(gain.mean()), "se": se, "pvalue": pvalue}


def compare_fusers(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    positive: object = None,
    detector: Literal["rbf", "linear"] | BaseEstimator = "rbf",
    n_members: int = 5,
    leave_out: int | None = None,
    fusers: Sequence[str | Callable[..., float]] = ("product", "min", "minavg", "avg"),
    splits: int = 30,
    train_fraction: float = 0.5,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    progress: Progress | None = None,
) -> Table:
    """Test whether fused subspaces beat one detector with every feature, over reshuffled splits.

    Each split keeps the class balance and draws new subspaces, and the detectors are fitted on its
    training negatives. With `detector="linear"` this is the experiment of Evangelista, Embrechts
    and Szymanski. The splits share rows, so the test speaks of this data set and not of new ones.

    Parameters
    ----------
    X : array_like of shape (rows, features)
        The features.
    y : array_like of shape (rows,)
        The classes.
    groups : array_like of shape (rows,), optional
        Rows of one group stay on one side of a split.
    positive : object, optional
        The positive label, as in `fastrank.auc`.
    detector, n_members, leave_out
        As in `SubspaceEnsemble`.
    fusers : sequence of str, Fuser or callable
        The fusers to test.
    splits : int
        The number of splits.
    train_fraction : float
        The share of each class to train on.
    n_jobs : int, optional
        As in scikit-learn; by default all cores. The results do not depend on it.
    random_state : int or RandomState, optional
        As in scikit-learn.
    progress : callable, optional
        Called with the splits done and their total.

    Returns
    -------
    Table
        The baseline's row, and then a row for each fuser with the test rows `ranked_among` each
        other ("test", as in the paper) and among the "training" rows (as `SubspaceEnsemble` does).
        It has the mean `auc`, the mean `gain` on the baseline with its `se`, and the `pvalue` of a
        one-sided paired t-test, which is NaN if the gain never varies.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(200, 6)), np.arange(200) < 20
    >>> table = compare_fusers(X + 6 * y[:, None], y, fusers=["min"], splits=3, n_jobs=1)
    >>> table[0].ranker, table[0].auc
    ('baseline', 1.0)
    """
    with input_errors():
        rows = check_array(X, dtype=np.float64, input_name="X")
    is_positive = checked_labels(y, positive, len(rows))
    owners = np.arange(len(rows)) if groups is None else numbered_groups(groups, len(rows))[1]
    tested = checked_fusers(fusers)
    check_fusable(tested, checked_integer("n_members", n_members, 1, MAX_MEMBERS))
    leave_out = checked_leave_out(leave_out, rows.shape[1])
    fraction = checked_fraction("train_fraction", train_fraction)

    source, tasks = seed_source(random_state), []
    for _ in range(checked_integer("splits", splits, 2, MAX_SPLITS)):
        training = _training_side(is_positive, owners, fraction, draw_seed(source))
        ensemble = SubspaceEnsemble(
            checked_detector(detector, int((training & ~is_positive).sum())),
            n_members=n_members,
            leave_out=leave_out,
            random_state=draw_seed(source),
        )
        tasks.append((ensemble, rows, is_positive, training, tested))
    baseline, *fused = np.transpose(run_tasks(_split_aucs, tasks, n_jobs, progress))

    table = Table([Row(ranker="baseline", ranked_among=None, auc=float(baseline.mean()))])
    names = [(among, fuser.label) for among in _RANKED_AMONG for fuser in tested]
    for (among, label), aucs in zip(names, fused, strict=True):
        table.append(Row(ranker=label, ranked_among=among, **_paired(aucs, baseline)))
    return table
