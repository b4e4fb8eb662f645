"""The checks by which input is accepted at the edge."""

import difflib
import functools
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from fractions import Fraction
from typing import Any

from .errors import InputError, shown

#: Words whose nearest spelling has another meaning.
_SYNONYMS = {"mean": "avg", "average": "avg", "top": "hits"}


def _item(array: Any) -> Any:
    """The number in an array without axes, which is what indexing a PyTorch or JAX vector gives."""
    import numpy as np  # It is too slow to import for `fastrank --help`.

    item = array.item()
    return np.float32(item) if str(array.dtype).endswith("float32") else item


def real(name: str, value: Any) -> float:
    """Accept a finite number."""
    if type(value) is float and math.isfinite(value):
        return value
    if getattr(value, "ndim", None) == 0 and not isinstance(value, numbers.Real):
        value = _item(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {shown(value)}")
    if not (abs(value) < 10**300 if isinstance(value, int) else math.isfinite(value)):
        raise InputError(f"{name} must be a finite number, not {shown(value)}")
    # A float32 0.9 means 0.9, as it prints.
    return float(str(value)) if getattr(value, "itemsize", 8) < 8 else float(value)


def checked_integer(name: str, value: Any, least: int, most: int) -> int:
    """Accept a whole number within limits, also if it is written as 1e6."""
    if type(value) is not int and not real(name, value).is_integer():
        raise InputError(f"{name} must be a whole number, not {shown(value)}")
    if value < least:
        raise InputError(f"{name} must be at least {least}, not {shown(value)}")
    if value > most:
        raise InputError(f"{name} is {shown(value)}, past the limit of {most:,}")
    return int(value)


def checked_fraction(
    name: str, value: Any, *, zero: bool = False, one: bool = False, tiny: bool = False
) -> float:
    """Accept a number between 0 and 1. Each end is allowed on request.

    It is rounded to 12 places or, if it may be `tiny`, to 12 significant digits.
    """
    number = float(f"{real(name, value):.12g}") if tiny else round(real(name, value), 12)
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        interval = f"{'[' if zero else '('}0, 1{']' if one else ')'}"
        raise InputError(f"{name} must lie in {interval}, not {shown(value)}")
    return number


def truth(name: str, value: Any) -> bool:
    """Accept true or false, and no text such as "no"."""
    if type(value).__name__ != "bool":  # Python's or NumPy's, which is too slow to import here.
        raise InputError(f"{name} must be true or false, not {shown(value)}")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Accept one of some lower-case words, in any letter case."""
    word = str(value).strip().lower()
    if word not in choices:
        close = difflib.get_close_matches(_SYNONYMS.get(word, word), choices, 1)
        hint = f"did you mean {close[0]!r}? Choose" if close else "choose"
        raise InputError(f"unknown {name} {shown(value)}; {hint} from {', '.join(choices)}")
    return word


def keyed(name: str, table: Any, keys: Collection[str]) -> dict[str, Any]:
    """Accept a table with known keys, in any letter case."""
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must be a table of keys and values, not {shown(table)}")
    checked = {choice(f"{name} key", key, keys): value for key, value in table.items()}
    if len(checked) < len(table):
        raise InputError(f"{name} has the same key twice, in different letter case")
    return checked


def is_list(value: object) -> bool:
    """Whether a value is a list, tuple, range or array, as opposed to one item."""
    if type(value) in (list, tuple):
        return True
    if isinstance(value, (float, int, str, bytes, Mapping)):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def listed(value: Any) -> list[Any]:
    """The items of a list, or one item as a list."""
    return list(value) if is_list(value) else [value]


def decimal(number: float) -> Fraction:
    """The number as it is written, so that 0.1 is one tenth."""
    return Fraction(repr(number))


@functools.lru_cache(256)
def nearest_count(fraction: float, total: int) -> int:
    """The nearest whole number to a fraction of a total, free of binary rounding. Halves go up."""
    return math.floor(decimal(fraction) * total + Fraction(1, 2))


#: Called with the replicates done so far and the replicates in all.
Progress = Callable[[int, int], object]


def check_progress(progress: Any) -> None:
    """Refuse what is not a callback."""
    if progress and not callable(progress):
        raise InputError(f"progress must be a function of (done, total), not {shown(progress)}")
