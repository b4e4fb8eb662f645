"""Lists, arrays and data frames as NumPy columns, with no loss of precision."""

import contextlib
import numbers
from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import is_list
from .errors import InputError, shown

Column = NDArray[Any]
Mask = NDArray[np.bool_]

#: Up to this size, float64 holds every integer.
EXACT_INTEGERS = 2**53
#: A row that has one of these can have names.
_NAMES = ("keys", "_fields", "coords")


def _as_pandas(data: Any) -> Any:
    """An xarray array in pandas, if its last axis holds names. Anything else stays as it is."""
    if hasattr(type(data), "coords") and getattr(data, "ndim", 0) in (1, 2):
        return data.to_pandas() if data[data.dims[-1]].dtype.kind in "OU" else data
    return data


def _has_names(kind: type) -> bool:
    return kind is np.void or kind is np.record or any(hasattr(kind, a) for a in _NAMES)


def named_row(row: Any) -> dict[str, Any] | None:
    """One row's values by name, if it is a dict, a pandas Series, a named tuple or a record."""
    names: Any
    values = row = _as_pandas(row)
    if hasattr(row, "iloc"):
        names, values = (row.index.tolist(), row.tolist()) if row.ndim == 1 else ((), ())
    elif hasattr(row, "keys"):
        names = list(row.keys())
        values = [row[name] for name in names]
    else:
        names = getattr(row, "_fields", None) or getattr(getattr(row, "dtype", 0), "names", None)
    if not names:
        return None
    found = dict(zip(map(str, names), values, strict=True))
    if len(found) < len(names):
        raise InputError("a row of scores holds the same name twice; rename one")
    return found


def _columns_of_rows(rows: Any) -> list[tuple[str, Any]] | None:
    if not any(map(_has_names, set(map(type, rows)))):
        return None
    if all(hasattr(row, "iloc") and row.index.equals(rows[0].index) for row in rows) and (
        rows[0].index.dtype.kind in "iu"
    ):
        return None  # Their index only counts.
    named = list(map(named_row, rows))
    if not any(named):
        return None
    if None in named:
        raise InputError(f"row {named.index(None)} of the scores has no names, but others have")
    names = dict.fromkeys(name for row in named for name in row or ())
    return [(name, [row and row.get(name) for row in named]) for name in names]


def named_columns(data: Any) -> list[tuple[str, Any]] | None:
    """The names and columns of whatever has names, or None.

    That is a pandas, polars or pyarrow table, a dict of columns, a structured array, or a list
    of rows that `named_row` reads. A name that only some rows have is missing in the others.
    """
    if isinstance(data, np.ndarray):
        names = data.dtype.names
        return [(name, data[name]) for name in names] if names else None
    if isinstance(data, list | tuple | deque):
        return _columns_of_rows(data)
    if hasattr(data, "drop_nulls") and hasattr(getattr(data, "dtype", 0), "fields"):
        data = data.struct.unnest()  # A polars column of named rows.
    if hasattr(type(data), "collect_schema"):  # polars, which may be lazy.
        return [(column.name, column) for column in data.lazy().collect().get_columns()]
    if hasattr(type(data), "column_names"):
        return list(zip(data.column_names, data.columns, strict=True))
    if isinstance(data := _as_pandas(data), Mapping) or hasattr(type(data), "columns"):
        return [(str(name), column) for name, column in data.items()]
    return None


def is_one_row(data: Any, names: Any) -> bool:
    """Whether a dict, a named tuple or a record holds one value for each of these names, or any."""
    if not _has_names(type(data)) or getattr(data, "ndim", 0) > 1:
        return False
    row = named_row(data)
    return row is not None and not any(is_list(row.get(name)) for name in names or row)


def _row_indexes(data: Any) -> list[tuple[Any, Any]]:
    """Every pandas index of the rows of some data. Each comes with None or a coordinate's name."""
    if isinstance(data, Mapping):
        return [pair for column in data.values() for pair in _row_indexes(column)]
    if hasattr(type(data), "coords") and data.dims:
        along_rows = (c for c in data.coords.values() if c.dims == data.dims[:1])
        return [(None if c.name in data.dims else c.name, c.to_index()) for c in along_rows]
    return [(None, data.index)] if hasattr(type(data), "iloc") else []


def check_same_order(**arguments: Any) -> None:
    """Refuse arguments whose indexes hold the same entries in another order.

    Rows are matched by position, but pandas and xarray would match these by index.
    """
    seen: list[tuple[str, Any, Any]] = []
    for name, data in arguments.items():
        for key, index in _row_indexes(data):
            others = [(by, other) for by, kind, other in seen if kind == key]
            if any(index.equals(other) for _, other in others):
                continue
            for by, other in others:
                alike = (len(index), index.nlevels) == (len(other), other.nlevels)
                if alike and index.isin(other).all() and other.isin(index).all():
                    which = f"the columns of {name}" if by == name else f"{by} and {name}"
                    raise InputError(
                        f"{which} have the same index in another order; to match rows by index, "
                        "reindex one like the other, and to match by position, use .to_numpy()"
                    )
            seen.append((name, key, index))


def _is_absent(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)


def as_array(name: str, data: Any) -> tuple[Column, Mask | None]:
    """The values, and which of them are missing if any are. Those hold an arbitrary value."""
    dtype = getattr(data, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):  # pandas, backed by Arrow
        data = getattr(data, "array", data).__arrow_array__()
    if hasattr(data, "drop_null") and hasattr(data, "type"):  # pyarrow
        if hasattr(data.type, "index_type"):  # A dictionary may hold nulls among its values too.
            data = data.cast(data.type.value_type)
        present, null = (
            a.to_numpy(zero_copy_only=False) for a in (data.drop_null(), data.is_null())
        )
        return _scattered(name, present, null)
    if hasattr(data, "detach"):  # PyTorch
        data = data.detach().cpu()
    if not isinstance(data, np.ndarray) and str(dtype).endswith(("Int128", "bfloat16")):
        # NumPy lacks these types.
        data = data.to_list() if hasattr(data, "to_list") else data.tolist()
    if hasattr(data, "drop_nulls") and dtype is not None:  # polars
        return _scattered(name, data.drop_nulls().to_numpy(), data.is_null().to_numpy())
    if hasattr(data, "dropna") and not isinstance(dtype, np.dtype | None):  # nullable, in pandas
        return _scattered(name, data.dropna().to_numpy(), np.asarray(data.isna()))
    if isinstance(data, list | tuple | deque) and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, data))
    ):
        # NumPy would drop the masks, whereas `tolist` writes None for each masked value.
        data = [item.tolist() if np.ma.isMaskedArray(item) else item for item in data]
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
        elif values.dtype.kind in "mM":
            absent = np.isnat(values)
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
