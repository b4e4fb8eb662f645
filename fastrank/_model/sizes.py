"""Class sizes, from any two of the counts."""

import math
from collections.abc import Mapping
from typing import Any

from .._base.checks import nearest_count, share, whole
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS

COUNTS = ("observations", "positives", "negatives", "prevalence")


def class_sizes(values: Mapping[str, Any]) -> tuple[int, int]:
    """The positives and negatives, from any two of the counts."""
    given = [name for name in COUNTS if name in values]
    if len(given) != 2:
        raise InputError(
            f"give exactly two of {', '.join(COUNTS)}; found {', '.join(given) or 'none'}"
        )
    counts = {n: whole(n, values[n], 1, MAX_OBSERVATIONS) for n in given if n != "prevalence"}
    if "prevalence" in values:
        prevalence = share("prevalence", values["prevalence"])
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
