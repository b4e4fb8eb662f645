"""How many observations and models there are, however that is said."""

import math
from collections.abc import Mapping
from typing import Any

from .._base.checks import checked_fraction, checked_integer, is_list, nearest_count
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS

COUNTS = ("observations", "positives", "negatives", "prevalence")


def class_sizes(values: Mapping[str, Any]) -> tuple[int, int]:
    """The positives and negatives, from any two of the counts."""
    given = [name for name in COUNTS if name in values]
    if len(given) != 2:
        raise InputError(
            f"give exactly two of {', '.join(COUNTS)}; found {', '.join(given) or 'none'}"
        )
    counts = {
        n: checked_integer(n, values[n], 1, MAX_OBSERVATIONS) for n in given if n != "prevalence"
    }
    if "prevalence" in values:
        prevalence = checked_fraction("prevalence", values["prevalence"])
        if "observations" in counts:
            counts["positives"] = nearest_count(prevalence, counts["observations"])
        elif "positives" in counts:
            counts["observations"] = math.floor(counts["positives"] / prevalence + 0.5)
        else:
            counts["observations"] = math.floor(counts["negatives"] / (1 - prevalence) + 0.5)
    positives = (
        counts["positives"]
        if "positives" in counts
        else counts["observations"] - counts["negatives"]
    )
    negatives = counts["negatives"] if "negatives" in counts else counts["observations"] - positives
    if min(positives, negatives) < 1:
        stated = " and ".join(f"{name} = {values[name]}" for name in given)
        raise InputError(f"{stated} leave no {'positives' if positives < 1 else 'negatives'}")
    return positives, negatives


def asked_sizes(rows: tuple[int, int], sizes: Mapping[str, Any]) -> tuple[int, int]:
    """The class sizes that are asked about. The `rows` give what `sizes` leaves None."""
    given = {name: value for name, value in sizes.items() if value is not None}
    if not given:
        return rows
    usual: dict[str, dict[str, float]] = {
        "positives": {"negatives": rows[1]},
        "negatives": {"positives": rows[0]},
        "prevalence": {"observations": sum(rows)},
        "observations": {"prevalence": rows[0] / sum(rows)},
    }
    try:
        found = class_sizes(given if len(given) > 1 else given | usual[next(iter(given))])
    except InputError as error:
        mend = "; ask for more observations (--observations)" if "leave no" in str(error) else ""
        raise InputError(f"{error}{mend}") from None
    checked_integer("positives + negatives", sum(found), 2, MAX_OBSERVATIONS)
    return found


def model_aucs(auc: Any, models: Any, good_fraction: Any) -> tuple[float, ...]:
    """Each model's AUC, from a list or from the good models' AUC and how many they are."""
    if is_list(auc):
        if good_fraction is not None or models is not None:
            raise InputError(
                "models and good_fraction need auc to be one number for the good models"
            )
        return tuple([checked_fraction("auc", value) for value in auc])
    count = 1 if models is None else checked_integer("models", models, 1, MAX_MODELS)
    fraction = 1 if good_fraction is None else good_fraction
    good = nearest_count(checked_fraction("good_fraction", fraction, zero=True, one=True), count)
    return (checked_fraction("auc", auc),) * good + (0.5,) * (count - good)
