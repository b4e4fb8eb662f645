"""Lists, arrays and data frames as NumPy columns, with no loss of precision."""

import contextlib
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError, shown

Column = NDArray[Any]
Mask = NDArray[np.bool_]

#: Up to this size, float64 holds every integer.
EXACT_INTEGERS = 2**53


def frame_columns(data: Any) -> list[Any] | None:
    """A pandas or polars frame's columns, or None for anything else."""
    if hasattr(data, "get_columns"):
        return list(data.get_columns())
    return [column for _, column in data.items()] if hasattr(data, "columns") else None


def _is_absent(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_array(name: str, data: Any) -> tuple[Column, Mask | None]:
    """The values, and which of them are missing if any are. Those hold an arbitrary value."""
    if hasattr(data, "drop_nulls") and hasattr(data, "dtype"):
        return _scattered(name, data.drop_nulls().to_numpy(), data.is_null().to_numpy())
    if hasattr(data, "dropna") and not isinstance(getattr(data, "dtype", np.dtype(int)), np.dtype):
        return _scattered(name, data.dropna().to_numpy(), np.asarray(data.isna()))
    try:
        values = np.asarray(data)
        # NumPy rounds a list's large integers if floats stand beside them, and makes text of all
        # its items if one is text.
        if isinstance(data, list | tuple) and (
            values.dtype.kind == "U"
            or (values.dtype.kind == "f" and (abs(values) >= np.float64(EXACT_INTEGERS)).any())
        ):
            values = np.array(data, object)
        absent = None
        if values.dtype.kind == "O":
            absent = np.fromiter(map(_is_absent, values.flat), bool).reshape(values.shape)
        elif values.dtype.kind == "f" and values.size and np.isnan(values.min()):
            absent = np.isnan(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if np.ma.is_masked(data):
        absent = data.mask if absent is None else absent | data.mask
    return values, absent if absent is not None and absent.any() else None


def _scattered(name: str, present: Column, null: Mask) -> tuple[Column, Mask | None]:
    """Put back the nulls of a column, whose own conversion would round its integers."""
    present, nan = as_array(name, present)
    if not null.any():
        return present, nan
    values, absent = np.zeros(len(null), present.dtype), null.copy()
    values[~null] = present
    absent[~null] = False if nan is None else nan
    return values, absent


def numeric(name: str, values: Column, absent: Mask | None) -> Column:
    """One column as numbers. It holds Python objects only if no NumPy type holds it exactly."""
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind not in "OUST":
        raise InputError(f"{name} must be real numbers, not {values.dtype}")
    items = [item.item() if isinstance(item, np.generic) else item for item in values]
    for row, item in enumerate(items):
        if absent is not None and absent[row]:
            items[row] = 0
        elif not isinstance(item, numbers.Real | Decimal):
            raise InputError(f"{name} must be numbers, but row {row} holds {shown(item)}")
    for dtype in (np.float64, np.int64, np.uint64):
        with contextlib.suppress(OverflowError):
            if (narrow := np.array(items, dtype)).tolist() == items:
                return narrow
    return np.array(items, object)


def fits_float64(column: Column) -> bool:
    """Whether float64 holds every value of a column exactly."""
    if column.dtype.kind in "iu" and column.size:
        return int(column.min()) >= -EXACT_INTEGERS and int(column.max()) <= EXACT_INTEGERS
    return column.dtype.kind != "O" and column.dtype.itemsize <= 8


def comparable(first: Column, second: Column) -> tuple[Column, Column]:
    """Two columns in one type that holds both exactly."""
    common = np.result_type(first, second)
    if common.kind == "f" and any(
        column.dtype.kind in "iu" and not fits_float64(column) for column in (first, second)
    ):
        common = np.dtype(object)
    return first.astype(common, copy=False), second.astype(common, copy=False)


def negated(column: Column) -> Column:
    """Minus a column, with no overflow."""
    if column.dtype.kind == "O":  # Minus would round a Decimal.
        return np.array([x.copy_negate() if isinstance(x, Decimal) else -x for x in column], object)
    if column.dtype.kind == "f":
        return -column
    inside = not column.size or (int(column.min()) > -(2**63) and int(column.max()) < 2**63)
    return -column.astype(np.int64 if inside else object)
