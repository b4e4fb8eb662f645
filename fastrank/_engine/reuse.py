"""Work that is done once for all scenarios of one outline, such as those that differ in an AUC."""

import functools
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, TypeVar

from .._model.scenario import Outline

if TYPE_CHECKING:
    from .options import Options

T = TypeVar("T")
_MOST_KEPT = 256


def per_outline(function: Callable[[Outline, "Options"], T]) -> Callable[[Outline, "Options"], T]:
    """Remember a function's results. It may read no option that `Options.shaping` leaves out."""
    known: dict[Hashable, T] = {}

    @functools.wraps(function)
    def remembered(outline: Outline, options: "Options") -> T:
        key = outline, options.shaping
        try:
            return known[key]
        except KeyError:
            pass
        if len(known) >= _MOST_KEPT:
            known.clear()
        return known.setdefault(key, function(outline, options))

    return remembered
