"""Every metric, as one record. No other module knows a metric by its name."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import checked_fraction, checked_integer, choice, decimal, listed, real, truth
from .._base.errors import InputError, shown
from .._base.limits import MAX_METRICS, MAX_OBSERVATIONS
from ..kernels._arrays import F64s
from ..kernels._pass import measure as kinds
from .custom import metric_address
from .fuser import Fuser, split_labels

#: Stands for the model with the highest AUC in each sample.
BEST = "best"
_ALPHA = 0.05
#: Real rows cannot show a rate that is under this part of one row's share of its class.
_LEAST_SHARE_OF_A_ROW = 0.0999


class Kind(NamedTuple):
    """All that fastrank knows of a kind of metric. Its argument is what follows the `@`."""

    code: int  # in the kernel
    example: str
    #: The one spelling of an argument, given the label to quote. None if it takes none.
    spelling: Callable[[str, str], str] | None = None
    #: What the kernel gets of the argument, given the number of negatives.
    limit: Callable[[str, float], float] = lambda argument, negatives: float(argument or 0)
    #: Its values lie from 0 to this, given the argument, the positives and the observations.
    #: Infinity allows any.
    most: Callable[[str, float, float], float] = lambda argument, positives, size: 1.0
    #: About the most that one observation moves it, given the argument, positives and negatives.
    step: Callable[[str, int, int], float] = lambda argument, p, n: 1 / min(p, n)
    #: The observations that it needs, given the argument.
    needs: Callable[[str], int] = lambda argument: 0
    #: Why its argument is surely a mistake on real scores, if it is.
    objection: Callable[[str], str | None] = lambda argument: None
    #: The shares of the positives and of the negatives that decide it, given the argument.
    rests_on: Callable[[str], tuple[float, float]] = lambda argument: (1, 1)
    lower: bool = False  # whether lower values are better
    of_rates: bool = False  # whether it is about each class's rates, and not places in a list
    #: Whether a positive that a list lacks comes last. Otherwise it earns nothing.
    needs_every_rank: bool = False
    needs_whole_positives: bool = False  # whether it gives each positive a place of its own
    needs_negatives: bool = False  # whether it means nothing for a list of positives alone
    takes_share: bool = False  # whether its argument is a share of the list
    without_positives: float = 0.0  # its value for a list with nothing to find
    whole: bool = False  # whether its values are whole numbers, but for ties
    tiny: bool = False  # whether its values may be too small for sums in fixed point
    placed: bool = False  # whether it rests on DeLong's placements, and not on the ROC curve
    versus: Callable[[str], str] | None = None  # the ranker that it compares with
    nanoseconds: float = 2  # a positive


def _count(label: str, text: str) -> str:
    return str(
        checked_integer(f"the k of {label.partition('@')[0]}@k", float(text), 1, MAX_OBSERVATIONS)
    )


def _number(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _rate(label: str, text: str, zero: bool = False) -> str:
    return _number(
        checked_fraction(f"the false positive rate in {label}", float(text), zero=zero, one=True)
    )


def _fraction(label: str, text: str) -> str:
    return _number(checked_fraction(f"the share of the list in {label}", float(text), one=True))


def _found(label: str, text: str) -> str:
    return _number(checked_fraction(f"the share of positives in {label}", float(text), one=True))


def _not_percent(argument: str) -> str | None:
    return "takes in the whole list; for 1%, write @0.01" if argument == "1" else None


def _emphasis(label: str, text: str) -> str:
    if not 0.1 <= real(label, float(text)) <= 1e6:
        raise InputError(f"the alpha in {label} must lie between 0.1 and 1e6")
    return _number(float(text))


@functools.lru_cache(64)
def _model_labels(models: int) -> tuple[str, ...]:
    return tuple(f"model {number}" for number in range(1, models + 1))


def ranker_labels(
    models: int, fusers: Sequence[str], names: Sequence[str] | None = None
) -> tuple[str, ...]:
    """The models' names or labels, then the fusers'."""
    return (*(names or _model_labels(models)), *fusers)


def ranker_place(ranker: Any, labels: Sequence[str], models: int = 0, kind: str = "ranker") -> int:
    """Where a ranker stands among some labels, however it is spelt. A model's number serves too."""
    if ranker in labels:
        return labels.index(ranker)
    for known in labels, _model_labels(models):
        with contextlib.suppress(ValueError):
            return known.index(ranker_label(ranker))
    raise InputError(
        f"there is no {kind} {shown(str(ranker))}; choose from {shown(list(map(str, labels)))}"
    )


def is_model(label: str) -> bool:
    """Whether a checked label is a model's."""
    return label.startswith("model ")


def ranker_label(ranker: Any) -> str:
    """A model's or a fuser's label in its one spelling."""
    model = re.fullmatch(r"\s*model\s*(\d+)\s*", str(ranker), re.IGNORECASE)
    if model:
        return f"model {int(model[1])}"
    return ranker if is_own_code(ranker) else Fuser(ranker).label


def _test(label: str, text: str) -> str:
    versus, colon, alpha = text.partition(":")
    versus = BEST if versus.strip().lower() == BEST else versus.strip()
    with contextlib.suppress(InputError):  # It may be a model's name, which only a scenario knows.
        versus = ranker_label(versus)
    level = checked_fraction(f"the alpha in {label}", float(alpha)) if colon else _ALPHA
    return versus if level == _ALPHA else f"{versus}:{_number(level)}"


def _critical_value(argument: str, _: float) -> float:
    return -NormalDist().inv_cdf(float(argument.partition(":")[2] or _ALPHA) / 2)


def _false_positives(rate: str, negatives: float) -> float:
    return float(decimal(float(rate)) * decimal(negatives))


def _rate_step(rate: str, positives: int, negatives: int) -> float:
    return 1 / max(min(positives, float(rate) * negatives), 1)


def _at_false_positive_rate(code: int, example: str, zero: bool) -> Kind:
    return Kind(
        code,
        example,
        functools.partial(_rate, zero=zero),
        _false_positives,
        step=_rate_step,
        objection=_not_percent,
        rests_on=lambda rate: (1, float(rate) or 1),
        of_rates=True,
    )


KINDS = {
    "auc": Kind(kinds.AUC, "auc", of_rates=True, nanoseconds=0),
    "tpr": _at_false_positive_rate(kinds.TPR, "tpr@0.001", zero=True),
    "pauc": _at_false_positive_rate(kinds.PARTIAL_AUC, "pauc@0.1", zero=False),
    "fpr": Kind(
        kinds.FPR,
        "fpr@0.95",
        _found,
        step=lambda _, p, n: 1 / n,
        rests_on=lambda rate: (1 - float(rate) or 1, 1),
        lower=True,
        of_rates=True,
        tiny=True,
    ),
    "eer": Kind(kinds.EQUAL_ERROR, "eer", lower=True, of_rates=True),
    "depth": Kind(
        kinds.DEPTH,
        "depth@0.9",
        _found,
        most=lambda share, p, size: size,
        step=lambda share, p, n: 1,
        lower=True,
        needs_every_rank=True,
        needs_whole_positives=True,
        without_positives=math.nan,
    ),
    "ap": Kind(kinds.AVERAGE_PRECISION, "ap", step=lambda _, p, n: max(math.log(p), 1) / p),
    "precision": Kind(
        kinds.PRECISION, "precision@50", _count, step=lambda k, p, n: 1 / int(k), needs=int
    ),
    "recall": Kind(kinds.RECALL, "recall@50", _count, step=lambda k, p, n: 1 / p, needs=int),
    "hits": Kind(
        kinds.HITS,
        "hits@50",
        _count,
        most=lambda k, p, size: min(int(k), p),
        step=lambda k, p, n: 1,
        needs=int,
        whole=True,
    ),
    "ef": Kind(
        kinds.ENRICHMENT,
        "ef@0.01",
        _fraction,
        most=lambda f, p, size: 1 / float(f),
        step=lambda f, p, n: 1 / (float(f) * p),
        objection=_not_percent,
        takes_share=True,
        without_positives=math.nan,
    ),
    "bedroc": Kind(
        kinds.BEDROC,
        "bedroc@20",
        _emphasis,
        step=lambda alpha, p, n: min(max(1 / min(p, n), float(alpha) / (p + n)), 1),
        needs_every_rank=True,
        needs_negatives=True,
        without_positives=math.nan,
        nanoseconds=30,
    ),
    "ndcg": Kind(
        kinds.NDCG,
        "ndcg@50",
        _count,
        step=lambda k, p, n: math.log2(min(int(k), p) + 1) / min(int(k), p),
        needs=int,
        needs_whole_positives=True,
        nanoseconds=30,
    ),
    "mrr": Kind(kinds.RECIPROCAL_RANK, "mrr", step=lambda _, p, n: 1, needs_whole_positives=True),
    "auc_variance": Kind(
        kinds.VARIANCE,
        "auc_variance",
        step=lambda _, p, n: 1 / min(p, n) ** 2,
        lower=True,
        placed=True,
    ),
    "power": Kind(
        kinds.POWER,
        "power@model 1",
        _test,
        _critical_value,
        step=lambda _, p, n: 1,
        whole=True,
        placed=True,
        versus=lambda argument: argument.partition(":")[0],
    ),
}
_OWN_CODE = Kind(
    kinds.CUSTOM,
    "",
    most=lambda *_: math.inf,
    step=lambda *_: 0,
    needs_every_rank=True,
    needs_whole_positives=True,
    without_positives=math.nan,
    nanoseconds=200,
)
#: How the label of a user's metric ends if lower is better.
_LOWER = ", lower=True)"


class Metric(str):
    """A metric of your own, with its direction. It is its own label, as a string.

    Parameters
    ----------
    function
        A function compiled with `numba.njit`. It takes the positives' midranks, rising, and the
        number of observations, and returns a number.
    lower : bool
        Whether lower values are better. Winners, advice, figures and the report follow this.

    Attributes
    ----------
    function : callable
        The function that it was made from.

    Examples
    --------
    >>> import numba
    >>> @numba.njit
    ... def mean_rank(ranks, observations):
    ...     return ranks.mean()
    >>> Metric(mean_rank, lower=True)
    'custom(mean_rank, lower=True)'
    """

    function: Callable[..., float]

    def __new__(cls, function: Callable[..., float], lower: bool = False) -> "Metric":
        if not hasattr(function, "py_func"):
            raise InputError(
                f"a function must be compiled with numba.njit to be a metric: {shown(function)}"
            )
        ending = _LOWER if truth("lower", lower) else ")"
        self = super().__new__(cls, f"custom({function.__name__}{ending}")
        self.function = function
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric, (self.function, self.endswith(_LOWER))


def is_own_code(label: Any) -> bool:
    """Whether a label stands for a user's function."""
    return isinstance(label, str) and label.startswith("custom(")


@functools.lru_cache(1024)
def kind_of(label: str) -> tuple[Kind, str]:
    """A checked label's record and argument."""
    if is_own_code(label):
        return _OWN_CODE._replace(lower=label.endswith(_LOWER)), ""
    name, _, argument = label.partition("@")
    return KINDS[choice("metric", name, KINDS)], argument


def direction(label: str) -> int:
    """1 if higher values of a metric are better, and -1 if lower ones are."""
    return -1 if kind_of(label)[0].lower else 1


def greatest(label: str, positives: float = math.inf, observations: float = math.inf) -> float:
    """The most that a metric can be."""
    kind, argument = kind_of(label)
    return kind.most(argument, positives, observations)


def largest_step(label: str, positives: int, negatives: int) -> float:
    """About the most that one observation can move a metric. It is 0 where that is unknown."""
    kind, argument = kind_of(label)
    return kind.step(argument, positives, negatives)


def checked_metric(label: Any) -> str:
    """A metric's label in its one spelling. That of a user's function also holds the function."""
    if callable(label):
        return Metric(label)
    if is_own_code(label):
        return label  # type: ignore[no-any-return]
    word, at, argument = str(label).partition("@")
    name = choice("metric", word, KINDS)
    kind = KINDS[name]
    if not at and not kind.spelling:
        return name
    try:
        if argument.strip() and kind.spelling:
            return f"{name}@{kind.spelling(f'{name}@{argument}', argument)}"
    except InputError:
        raise
    except ValueError:
        pass
    raise InputError(f"cannot read the metric {shown(label)}; write it like {kind.example}")


def checked_metrics(labels: Any) -> tuple[str, ...]:
    """Accept a list of labels, or one comma-separated string. `auc` always comes first."""
    if labels is None or (type(labels) is tuple and not labels):
        return ("auc",)
    items = split_labels(labels) if type(labels) is str else listed(labels)
    checked_integer("the number of metrics", len(items), 0, MAX_METRICS)
    checked = {"auc": "auc"}
    for metric in map(checked_metric, items):
        if is_own_code(metric) and not isinstance(metric, Metric):
            raise InputError(f"{metric} is a Python function; pass the function, not its label")
        first = checked.setdefault(metric, metric)
        if getattr(first, "function", None) is not getattr(metric, "function", None):
            raise InputError(f"metrics has two functions that are both {metric}; rename one")
    return tuple(checked)


def measured(label: Any, metrics: Sequence[str]) -> str:
    """The label of one of the metrics that some results hold, however it is spelt."""
    plain = str.__str__(checked_metric(label))
    for held in plain, *metrics:  # A user's function is the same metric in either direction.
        if held in metrics and held.replace(_LOWER, ")") == plain.replace(_LOWER, ")"):
            return held
    raise InputError(f"{plain} was not measured; ask for it with metrics=[{plain!r}]")


def check_metric_fits(
    label: str, observations: float, rankers: Sequence[str] = (), models: int = 0
) -> None:
    """Refuse a metric that these rows cannot give. `rankers` are those of a simulation."""
    kind, argument = kind_of(label)
    if kind.needs(argument) > observations:
        raise InputError(f"{label} needs more than the {observations:,} observations there are")
    if not rankers and (why := kind.objection(argument)):
        raise InputError(f"{label} {why}")
    if kind.placed and not rankers:
        raise InputError(f"{label} is for simulations; on real scores use delong or delong_test")
    if kind.versus and kind.versus(argument) not in (BEST, *rankers, *_model_labels(models)):
        raise InputError(
            f"{label} names no ranker; choose from {shown([BEST, *map(str, rankers)])}"
        )


def beyond_the_rows(label: str, positives: float, negatives: float) -> str | None:
    """Why so few rows of each class show nothing of a metric, if they do not."""
    kind, argument = kind_of(label)
    classes = {"positive": positives, "negative": negatives}
    for (name, rows), share in zip(classes.items(), kind.rests_on(argument), strict=True):
        if rows and share * rows < _LEAST_SHARE_OF_A_ROW:
            return (
                f"{label} hangs on a share of {share:.3g} of the {name}s, but each of these is "
                f"{1 / rows:.3g} of them, so the rows show nothing of it; it takes about "
                f"{1 / share:,.0f} {name}s, or a forecast by advise"
            )
    return None


def metric_rows(labels: Sequence[str], negatives: float) -> F64s:
    """Each metric's (kind, limit), as `curve_metric` takes them."""
    rows = []
    for label in labels:
        kind, argument = kind_of(label)
        own = isinstance(label, Metric) and metric_address(label.function)
        rows.append((kind.code, own or kind.limit(argument, negatives)))
    return np.array(rows, np.float64)


def failure(label: str) -> InputError:
    """The error for a user's metric that gave no number."""
    return InputError(f"the metric {label} raised an error or returned NaN or infinity")
