"""A user's own `@njit` fuser or metric, wrapped as a C function that cached kernels can call."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError

from .._base.errors import InputError
from ..kernels._columns import float_key

_FUSER = types.int64(
    types.CPointer(types.uint32), *[types.int64] * 3, types.CPointer(types.int64), types.int64
)


@functools.cache  # Which also keeps the machine code alive.
def _fuser_callback(function: Any) -> Any:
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

    return numba.cfunc(_FUSER)(callback)


@functools.cache
def _metric_callback(function: Any) -> Any:
    @numba.njit  # type: ignore[untyped-decorator]
    def apply(curve: Any) -> float:
        ranks = np.empty(int(curve[-1, 1]))
        for i in range(1, len(curve)):
            midrank = (curve[i - 1, 0] + curve[i - 1, 1] + curve[i, 0] + curve[i, 1] + 1) / 2
            for positive in range(int(curve[i - 1, 1]), int(curve[i, 1])):
                ranks[positive] = midrank
        return float(function(ranks, int(curve[-1, 0] + curve[-1, 1])))

    def callback(curve: Any, vertices: int) -> Any:
        try:
            value = apply(numba.carray(curve, (vertices, 2)))
        except Exception:
            value = np.nan
        return np.float64(value).view(np.int64)

    return numba.cfunc(types.int64(types.CPointer(types.float64), types.int64))(callback)


def _address(wrap: Any, function: Any, role: str, takes: str) -> int:
    try:
        return int(wrap(function).address)
    except (NumbaError, TypeError) as error:
        raise InputError(
            f"the {role} custom({function.__name__}) must take {takes} and return a number: {error}"
        ) from None


def fuser_address(function: Any) -> int:
    """Where this process has a fuser's compiled wrapper."""
    return _address(_fuser_callback, function, "fuser", "a float64 array of ranks")


def metric_address(function: Any) -> int:
    """Where this process has a metric's compiled wrapper."""
    return _address(_metric_callback, function, "metric", "a float64 array of ranks and N,")
