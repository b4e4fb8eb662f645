"""Imports that need an optional part of the install."""

import importlib
from typing import Any

from ._errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {error.name}; in the fastrank folder, run pip install ".[{extra}]"'
        ) from None
