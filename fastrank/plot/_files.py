"""Figures that commands write to a file."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from .._advice.advise import Advice
from .._base.errors import InputError
from .._base.files import checked_new_file, new_file
from .._observed.roc import Roc
from ._budget import budget_curve
from ._intervals import draw_intervals
from ._power import power_curve
from ._roc import roc
from ._style import COLOURS, new_axes

_SUFFIXES = (".png", ".svg", ".pdf")


def checked_figure_path(path: Any, overwrite: bool = False) -> Path:
    """Accept the path of a figure that can be written. Call this before any long work."""
    resolved = checked_new_file(path, overwrite)
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"the name of a figure must end in {', '.join(_SUFFIXES)}, unlike {path}")
    return resolved


@contextlib.contextmanager
def any_glyphs() -> Iterator[None]:
    """Draw without Matplotlib's warning for each character that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        yield


def _write(ax: Axes, path: Any, overwrite: bool) -> None:
    with new_file(path, overwrite) as file, any_glyphs():
        ax.figure.figure.savefig(file, format=Path(path).suffix.lower()[1:], dpi=200)


def write_roc_figure(curves: Mapping[str, Roc], path: Any, *, overwrite: bool = False) -> None:
    """Write named ROC curves, in the format of the path's suffix."""
    key_columns = math.ceil(len(curves) / 20) if len(curves) > len(COLOURS) else 0
    _write(roc(curves, ax=new_axes(5.2 + 3 * key_columns, 4.8)), path, overwrite)


def write_advice_figure(advice: Advice, path: Any, *, overwrite: bool = False) -> None:
    """Write each candidate's and fixed fuser's expected value, interval and observed value."""
    ways = [row for row in advice.candidates if row.candidate != "model"]
    rows = [row | {"fuser": row.candidate} for row in ways]
    rows[0]["fuser"] += " (advised)"
    named = [row | {"fuser": row.uses} for row in advice.table]
    ax = new_axes(6.0, 1.2 + 0.3 * (len(rows) + len(advice.table)))
    draw_intervals(advice.metric, [*rows, *named], ("expected", "95% interval"), ax)
    ax.axhline(len(rows) - 0.5, color="0.6", linewidth=0.8)
    _write(ax, path, overwrite)


def write_power_figure(source: Any, path: Any, *, overwrite: bool = False) -> None:
    """Write a power curve."""
    _write(power_curve(source, ax=new_axes(6.0, 4.4)), path, overwrite)


def write_budget_figure(plans: Any, path: Any, *, overwrite: bool = False) -> None:
    """Write results against money."""
    _write(budget_curve(plans, ax=new_axes(6.0, 4.4)), path, overwrite)
