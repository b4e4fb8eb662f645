"""The one exception for bad input, and how its messages quote values."""

import importlib
import reprlib
from typing import Any


class InputError(ValueError):
    """Input that fastrank cannot use. The message names the argument and how to mend it.

    Examples
    --------
    >>> import fastrank as fr
    >>> fr.Scenario(positives=20, negatives=980, auc=1.5)
    Traceback (most recent call last):
    fastrank.InputError: auc must lie in (0, 1), not 1.5
    """

    __module__ = "fastrank"

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def printable(text: str) -> str:
    """Text without the control characters that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    """`printable` of each line."""
    return "\n".join(map(printable, text.split("\n")))


def shown(value: object) -> str:
    """A value as a message quotes it, shortened if it is long."""
    return reprlib.repr(value.tolist() if hasattr(value, "tolist") else value)


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {error.name}; in the fastrank folder, run pip install ".[{extra}]"'
        ) from None
