"""A user's own `@njit` fuser or metric, wrapped as a C function that cached kernels can call."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.np.unsafe.ndarray import to_fixed_tuple

from .._base.errors import InputError

_FLOATS, _INTEGER = types.CPointer(types.float64), types.int64
#: As `step_values` calls a fuser: the table and its width, the input rows and their number, the
#: ranks' unit, the parameters, and the values and their number. It returns 0 if it failed.
_FUSER = _INTEGER(
    _FLOATS, _INTEGER, types.CPointer(_INTEGER), _INTEGER, _INTEGER, _FLOATS, _FLOATS, _INTEGER
)


@functools.cache  # Which also keeps the machine code alive.
def _fuser_callback(function: Any, parameter_count: int) -> Any:
    @numba.njit  # type: ignore[untyped-decorator]
    def apply(table: Any, width: int, inputs: Any, unit: int, parameters: Any, out: Any) -> bool:
        arguments = to_fixed_tuple(parameters, parameter_count)
        ranks = np.empty(inputs.size)
        for i in range(out.size):
            for at in range(inputs.size):
                ranks[at] = table[inputs[at] * width + i] / unit
            out[i] = function(ranks, *arguments)
            if np.isnan(out[i]):
                return False
        return True

    def callback(
        table: Any, width: int, rows: Any, count: int, unit: int, given: Any, out: Any, size: int
    ) -> bool:
        inputs, parameters = numba.carray(rows, count), numba.carray(given, parameter_count)
        try:
            return bool(apply(table, width, inputs, unit, parameters, numba.carray(out, size)))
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


def _address(wrap: Any, function: Any, role: str, takes: str, *more: int) -> int:
    try:
        return int(wrap(function, *more).address)
    except (NumbaError, TypeError) as error:
        raise InputError(
            f"the {role} custom({function.__name__}) must take {takes} and return a number: {error}"
        ) from None


def fuser_address(function: Any, parameter_count: int) -> int:
    """Where this process has a fuser's compiled wrapper."""
    takes = "a float64 array of ranks, and then a float for each parameter,"
    return _address(_fuser_callback, function, "fuser", takes, parameter_count)


def metric_address(function: Any) -> int:
    """Where this process has a metric's compiled wrapper."""
    return _address(_metric_callback, function, "metric", "a float64 array of ranks and N,")
