"""What makes simulated models like real ones: spread, skew, copulas, ratings and short lists."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

from .._base.checks import checked_fraction, checked_integer, is_list, keyed, listed, real
from .._base.errors import InputError, shown
from .._base.limits import MAX_GRADES
from .correlation import PerClass, per_class

SPREAD_RANGE = 0.05, 20.0
MAX_SKEW = 5
COPULA_DF_RANGE = 1, 10**6

#: A number of grades, the false positive rates at the cuts, or 0 for a continuous score.
Scale = int | tuple[float, ...]


def _by_model(name: str, values: list[Any], models: int, check: Callable[[Any], Any]) -> Any:
    """One value if all models have the same, or else a tuple with each one's."""
    checked = tuple(map(check, values))
    if len(checked) not in (1, models):
        raise InputError(f"{name} must be one number or {models}, one for each model")
    return checked[0] if len(set(checked)) == 1 else checked


def checked_spread(spread: Any, models: int) -> float | tuple[float, ...]:
    """Accept the positives' standard deviation over the negatives'."""
    if isinstance(spread, Mapping):
        positive, negative = (real("spread", value) for value in per_class("spread", spread))
        if min(positive, negative) <= 0:
            raise InputError("each class's spread must be above 0")
        spread = positive / negative

    def check(value: Any) -> float:
        (least, most), ratio = SPREAD_RANGE, round(real("spread", value), 12)
        if not least <= ratio <= most:
            raise InputError(f"spread must lie between {least} and {most}, not {spread}")
        return ratio

    return _by_model("spread", listed(spread), models, check)  # type: ignore[no-any-return]


def _is_none(value: Any) -> bool:
    """None, or what stands for it in TOML."""
    return value is None or value is False or (isinstance(value, str) and value.lower() == "none")


def checked_skew(skew: Any, models: int) -> float | tuple[float, ...]:
    """Accept how much all models' scores are bent, or each one's."""

    def check(value: Any) -> float:
        if abs(number := round(real("skew", value), 12) + 0.0) > MAX_SKEW:
            raise InputError(
                f"skew must lie between -{MAX_SKEW} and {MAX_SKEW}, not {shown(value)}"
            )
        return number

    return _by_model("skew", listed(skew), models, check)  # type: ignore[no-any-return]


def checked_copula_df(value: Any) -> float | PerClass | None:
    """Accept degrees of freedom, for both classes or each. None is the Gaussian copula."""

    def check(df: Any) -> float | None:
        if _is_none(df) or (not is_list(df) and df in (math.inf, "inf", "gaussian")):
            return None
        least, most = COPULA_DF_RANGE
        if not least <= (number := round(real("copula_df", df), 12)) <= most:
            raise InputError(
                f'copula_df must lie between {least} and {most:,}, or be "none" for the Gaussian '
                f"copula, not {shown(df)}"
            )
        return number

    if isinstance(value, PerClass):
        value = value._asdict()
    if not isinstance(value, Mapping):
        return check(value)
    table = keyed("copula_df", value, PerClass._fields)
    positive, negative = check(table.get("positive")), check(table.get("negative"))
    return positive if positive == negative else PerClass(positive, negative)


def _are_cuts(value: Any) -> bool:
    return is_list(value) and any(
        not is_list(v) and not _is_none(v) and 0 < real("ratings", v) < 1 for v in value
    )


def _scale(value: Any) -> Scale:
    if not is_list(value):
        return (
            0 if _is_none(value) or value == 0 else checked_integer("ratings", value, 2, MAX_GRADES)
        )
    cuts = tuple([checked_fraction("each false positive rate in ratings", rate) for rate in value])
    checked_integer("the number of grades in ratings", len(cuts) + 1, 2, MAX_GRADES)
    if any(a >= b for a, b in itertools.pairwise(cuts)):
        raise InputError(f"the false positive rates in ratings must rise, unlike {shown(cuts)}")
    return cuts


def checked_ratings(value: Any, models: int) -> Scale | tuple[Scale, ...] | None:
    """Accept one scale, or a list with each model's."""
    value = list(value) if is_list(value) else value
    return (
        _by_model("ratings", [value] if _are_cuts(value) else listed(value), models, _scale) or None
    )


def cuts_by_model(ratings: Any, models: int) -> list[tuple[float, ...]]:
    """The false positive rates at each model's cuts, given checked ratings."""
    scales: Any = (
        ratings if is_list(ratings) and not _are_cuts(ratings) else [ratings or 0] * models
    )
    return [s if is_list(s) else tuple([cut / s for cut in range(1, s)]) for s in scales]


def checked_top(value: Any, models: int) -> float | tuple[float, ...] | None:
    """Accept the share of the list that all models rank, or each one's."""
    top = _by_model(
        "top",
        listed(value),
        models,
        lambda v: 1.0 if _is_none(v) else checked_fraction("top", v, one=True),
    )
    return None if top == 1 else top
