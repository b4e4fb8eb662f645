"""Save the set-up of tiny calls, which callers make in loops."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kept_for_the_last(function: F) -> F:
    """Keep the result for the very objects last given, which needs no hashing and little memory."""
    kept: tuple[tuple[Any, ...], Any] = (None,), None

    @functools.wraps(function)
    def remembering(*arguments: Any) -> Any:
        nonlocal kept
        given, result = kept
        if not all(map(operator.is_, arguments, given)):
            result = function(*arguments)
            kept = arguments, result
        return result

    return cast(F, remembering)
