"""Factors that are ranges, and the Sobol points that fill them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.checks import checked_integer, is_list, keyed, real, truth
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.seeds import stream_key

_KEYS = "low", "high", "log"
_WHOLE = "observations", "positives", "negatives", "models", "ratings"
_BITS = 30


def is_range(value: Any) -> bool:
    """Whether a design's entry is meant as a range."""
    if not isinstance(value, Mapping):
        return False
    if any(is_list(end) or isinstance(end, Mapping) for end in value.values()):
        return False
    return any(str(key).lower() in _KEYS for key in value)


def _levels(name: str, value: Any, places: Any) -> list[Any]:
    """The levels that lie at some places between 0 and 1 of a range."""
    table = keyed(f"{name}'s range", value, _KEYS)
    if not table.keys() >= {"low", "high"}:
        raise InputError(f"{name}'s range needs both a low and a high")
    low, high = (
        checked_integer(f"{name}'s {end}", table[end], 1, MAX_OBSERVATIONS)
        if name in _WHOLE
        else real(f"{name}'s {end}", table[end])
        for end in ("low", "high")
    )
    log = truth(f"{name}'s log", table.get("log", False))
    if low >= high or (log and low <= 0):
        rule = "0 < low < high" if log else "low < high"
        raise InputError(f"{name}'s range needs {rule}, not {low} and {high}")
    top = high + 1 if name in _WHOLE else high
    levels = low * (top / low) ** places if log else low + (top - low) * places
    if name in _WHOLE:
        return list(levels.astype(np.int64).clip(low, high).tolist())
    # Seven digits of the range tell points apart, and hide the last bits of another `pow`.
    digits = 7 - math.floor(math.log10(min(low, high - low) if log else high - low))
    is_nested = "." in name  # Those may be tiny rates, and others are kept to twelve places.
    return list(levels.round(digits if is_nested else min(digits, 12)).tolist())


def sobol_levels(ranges: Mapping[str, Any], count: int, seed: int) -> dict[str, list[Any]]:
    """Each range's level at so many points. More points begin with the same ones."""
    from scipy.stats import qmc

    # SciPy's own scrambling may change between its releases, so the seed gives a digital shift.
    sampler = qmc.Sobol(len(ranges), scramble=False, bits=_BITS)
    cells = (sampler.random_base2((count - 1).bit_length())[:count] * 2**_BITS).astype(np.int64)
    levels = {}
    for name, column in zip(sorted(ranges), cells.T, strict=True):
        shift = int(stream_key(f"range of {name}", seed)) % 2**_BITS
        levels[name] = _levels(name, ranges[name], ((column ^ shift) + 0.5) / 2**_BITS)
    return levels
