"""A user's own `@njit` fuser, wrapped as a C function that the cached kernels can call."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError

from .._base.errors import InputError
from ..kernels._columns import float_key

_SIGNATURE = types.int32(
    types.CPointer(types.uint32), *[types.int64] * 3, types.CPointer(types.int64), types.int64
)


@functools.cache  # Which also keeps the machine code alive.
def _callback(function: Any) -> Any:
    @numba.njit  # type: ignore[untyped-decorator]
    def apply(ranks: Any, unit: int, out: Any) -> bool:
        column = np.empty(len(ranks))
        for i in range(out.size):
            for model in range(column.size):
                column[model] = ranks[model, i] / unit
            value = float(function(column))
            if np.isnan(value):
                return False
            out[i] = float_key(-value)  # The lowest value ranks first.
        return True

    def callback(ranks: Any, stride: int, models: int, unit: int, out: Any, size: int) -> bool:
        try:
            return bool(apply(numba.carray(ranks, (models, stride)), unit, numba.carray(out, size)))
        except Exception:
            return False

    return numba.cfunc(_SIGNATURE)(callback)


def fuser_address(function: Any) -> int:
    """Where this process has the fuser's compiled wrapper."""
    try:
        return int(_callback(function).address)
    except (NumbaError, TypeError) as error:
        raise InputError(
            f"the fuser custom({function.__name__}) must take a float64 array of ranks "
            f"and return a number: {error}"
        ) from None
