"""Every metric, as one record. No other module knows a metric by its name."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import checked_fraction, checked_integer, choice, decimal, listed, real
from .._base.errors import InputError, shown
from .._base.limits import MAX_METRICS, MAX_OBSERVATIONS
from ..kernels._arrays import F64s
from ..kernels._pass import measure as kinds
from .custom import metric_address
from .fuser import Fuser, split_labels

#: Stands for the model with the highest AUC in each sample.
BEST = "best"
_ALPHA = 0.05


class Kind(NamedTuple):
    """All that fastrank knows of a kind of metric. Its argument is what follows the `@`."""

    code: int  # in the kernel
    example: str
    #: The one spelling of an argument, given the label to quote. None if it takes none.
    spelling: Callable[[str, str], str] | None = None
    #: What the kernel gets of the argument, given the number of negatives.
    limit: Callable[[str, float], float] = lambda argument, negatives: float(argument or 0)
    #: Its values lie from 0 to this, given the argument and the positives. Infinity allows any.
    most: Callable[[str, float], float] = lambda argument, positives: 1.0
    #: About the most that one observation moves it, given the argument, positives and negatives.
    step: Callable[[str, int, int], float] = lambda argument, p, n: 1 / min(p, n)
    #: The observations that it needs, given the argument.
    needs: Callable[[str], int] = lambda argument: 0
    whole: bool = False  # whether its values are whole numbers, but for ties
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


def _emphasis(label: str, text: str) -> str:
    if not 0.1 <= real(label, float(text)) <= 1e6:
        raise InputError(f"the alpha in {label} must lie between 0.1 and 1e6")
    return _number(float(text))


@functools.lru_cache(64)
def _model_labels(models: int) -> tuple[str, ...]:
    return tuple(f"model {number}" for number in range(1, models + 1))


def ranker_labels(models: int, fusers: Sequence[str]) -> tuple[str, ...]:
    """The models' labels, then the fusers'."""
    return (*_model_labels(models), *fusers)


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
    versus = BEST if versus.strip().lower() == BEST else ranker_label(versus.strip())
    level = checked_fraction(f"the alpha in {label}", float(alpha)) if colon else _ALPHA
    return versus if level == _ALPHA else f"{versus}:{_number(level)}"


def _critical_value(argument: str, _: float) -> float:
    return -NormalDist().inv_cdf(float(argument.partition(":")[2] or _ALPHA) / 2)


def _false_positives(rate: str, negatives: float) -> float:
    return float(decimal(float(rate)) * decimal(negatives))


def _rate_step(rate: str, positives: int, negatives: int) -> float:
    return 1 / max(min(positives, float(rate) * negatives), 1)


KINDS = {
    "auc": Kind(kinds.AUC, "auc", nanoseconds=0),
    "tpr": Kind(
        kinds.TPR,
        "tpr@0.001",
        functools.partial(_rate, zero=True),
        _false_positives,
        step=_rate_step,
    ),
    "pauc": Kind(kinds.PARTIAL_AUC, "pauc@0.1", _rate, _false_positives, step=_rate_step),
    "ap": Kind(kinds.AVERAGE_PRECISION, "ap", step=lambda _, p, n: max(math.log(p), 1) / p),
    "precision": Kind(
        kinds.PRECISION, "precision@50", _count, step=lambda k, p, n: 1 / int(k), needs=int
    ),
    "recall": Kind(kinds.RECALL, "recall@50", _count, step=lambda k, p, n: 1 / p, needs=int),
    "hits": Kind(
        kinds.HITS,
        "hits@50",
        _count,
        most=lambda k, p: min(int(k), p),
        step=lambda k, p, n: 1,
        needs=int,
        whole=True,
    ),
    "ef": Kind(
        kinds.ENRICHMENT,
        "ef@0.01",
        _fraction,
        most=lambda f, _: 1 / float(f),
        step=lambda f, p, n: 1 / (float(f) * p),
    ),
    "bedroc": Kind(
        kinds.BEDROC,
        "bedroc@20",
        _emphasis,
        step=lambda alpha, p, n: min(max(1 / min(p, n), float(alpha) / (p + n)), 1),
        nanoseconds=30,
    ),
    "ndcg": Kind(
        kinds.NDCG,
        "ndcg@50",
        _count,
        step=lambda k, p, n: math.log2(min(int(k), p) + 1) / min(int(k), p),
        needs=int,
        nanoseconds=30,
    ),
    "mrr": Kind(kinds.RECIPROCAL_RANK, "mrr", step=lambda _, p, n: 1),
    "auc_variance": Kind(
        kinds.VARIANCE, "auc_variance", step=lambda _, p, n: 1 / min(p, n) ** 2, placed=True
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
_OWN_CODE = Kind(kinds.CUSTOM, "", most=lambda *_: math.inf, step=lambda *_: 0, nanoseconds=200)


class OwnMetric(str):
    """A user's `@njit` function of the positives' ranks and N. It is its own label."""

    function: Any

    def __new__(cls, function: Any) -> "OwnMetric":
        """Label it by the function's name."""
        self = super().__new__(cls, f"custom({function.__name__})")
        self.function = function
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnMetric, (self.function,)


def is_own_code(label: Any) -> bool:
    """Whether a label stands for a user's function."""
    return isinstance(label, str) and label.startswith("custom(")


@functools.lru_cache(1024)
def kind_of(label: str) -> tuple[Kind, str]:
    """A checked label's record and argument."""
    name, _, argument = label.partition("@")
    return (
        (_OWN_CODE, "") if is_own_code(label) else (KINDS[choice("metric", name, KINDS)], argument)
    )


def greatest(label: str, positives: float = math.inf) -> float:
    """The most that a metric can be."""
    kind, argument = kind_of(label)
    return kind.most(argument, positives)


def largest_step(label: str, positives: int, negatives: int) -> float:
    """About the most that one observation can move a metric. It is 0 where that is unknown."""
    kind, argument = kind_of(label)
    return kind.step(argument, positives, negatives)


def checked_metric(label: Any) -> str:
    """A metric's label in its one spelling. That of a user's function also holds the function."""
    if hasattr(label, "py_func"):
        return OwnMetric(label)
    if is_own_code(label):
        return label  # type: ignore[no-any-return]
    if callable(label):
        raise InputError(f"a function must be compiled with numba.njit to be a metric: {label}")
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
    labels = () if labels is None else labels
    items = split_labels(labels) if type(labels) is str else listed(labels)
    checked_integer("the number of metrics", len(items), 0, MAX_METRICS)
    checked = {"auc": "auc"}
    for metric in map(checked_metric, items):
        if is_own_code(metric) and not isinstance(metric, OwnMetric):
            raise InputError(f"{metric} is a Python function; pass the function, not its label")
        first = checked.setdefault(metric, metric)
        if getattr(first, "function", None) is not getattr(metric, "function", None):
            raise InputError(f"metrics has two functions that are both {metric}; rename one")
    return tuple(checked)


def measured(label: Any, metrics: Sequence[str]) -> str:
    """The label of one of the metrics that some results hold, however it is spelt."""
    plain = str.__str__(checked_metric(label))
    if plain not in metrics:
        raise InputError(f"{plain} was not measured; ask for it with metrics=[{plain!r}]")
    return plain


def check_metric_fits(label: str, observations: int, rankers: Sequence[str] = ()) -> None:
    """Refuse a metric that these rows cannot give. `rankers` are those of a simulation."""
    kind, argument = kind_of(label)
    if kind.needs(argument) > observations:
        raise InputError(f"{label} needs more than the {observations:,} observations there are")
    if kind.placed and not rankers:
        raise InputError(f"{label} is for simulations; on real scores use delong or delong_test")
    if kind.versus and kind.versus(argument) not in (BEST, *rankers):
        raise InputError(
            f"{label} names no ranker; choose from {shown([BEST, *map(str, rankers)])}"
        )


def metric_rows(labels: Sequence[str], negatives: float) -> F64s:
    """Each metric's (kind, limit), as `curve_metric` takes them."""
    rows = []
    for label in labels:
        kind, argument = kind_of(label)
        own = isinstance(label, OwnMetric) and metric_address(label.function)
        rows.append((kind.code, own or kind.limit(argument, negatives)))
    return np.array(rows, np.float64)


def failure(label: str) -> InputError:
    """The error for a user's metric that gave no number."""
    return InputError(f"the metric {label} raised an error or returned NaN or infinity")
