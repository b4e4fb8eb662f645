"""What the figures share: colours, axes, legends and the handling of users' text."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from .._base.errors import InputError, printable

#: Okabe and Ito's colours, which stay apart with each kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
GUIDE = "#888888"
#: Past this many marks, a layer of a vector file is stored as an image.
MANY_MARKS = 1000
#: About this many characters of a key fit above a small figure.
_KEY_ROOM = 64
_MARKERS = "os^DvP*"
_DASHES = ("-", "--", ":", "-.")


class PaperFigure(Figure):
    """A figure that is saved with TrueType fonts, since journals refuse Matplotlib's Type 3."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # A PdfPages writes its fonts later, when it is closed, so it must keep its own setting.
        fonts = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
        with rc_context(fonts):  # type: ignore[arg-type, unused-ignore]
            super().savefig(fname, **options)


def colour(index: int) -> str:
    """The colour of a series."""
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """The marker of a series, which tells it apart without its colour."""
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> str:
    """The line style of a series, which changes when the colours run out."""
    return _DASHES[index // len(COLOURS) % len(_DASHES)]


def ramp(count: int) -> list[Any]:
    """Colours for series that have an order, from dark to light."""
    return list(colormaps["viridis"](np.linspace(0, 0.85, count))) if count > 1 else [COLOURS[0]]


def literal(text: object, most: int = 40) -> str:
    """Users' text, short enough to fit, as Matplotlib will show it and not typeset it."""
    shown = printable(str(text))
    if len(shown) > most:  # Names often differ only at their end.
        shown = f"{shown[: most - most // 3 - 1]}…{shown[-(most // 3) :]}"
    return shown.replace("$", r"\$")


def literals(texts: Sequence[str], most: int) -> list[str]:
    """`literal` of each, keeping what tells them apart where the usual cut would lose it."""
    short = [literal(text, most) for text in texts]
    if len(set(short)) == len(set(texts)):
        return short
    shared = commonprefix(texts)  # noqa: RUF071 (these are not paths)
    start = len(shared.rstrip("0123456789."))  # So that no number is cut in two.
    short = [literal(f"…{text[start : start + most - 2]}…", most) for text in texts]
    if len(set(short)) == len(set(texts)):
        return short
    return [literal(f"{place}: {text}", most) for place, text in enumerate(texts, 1)]


def metric_name(label: str) -> str:
    """A metric's label, as prose spells it."""
    return "AUC" if label == "auc" else label


def new_axes(width: float, height: float) -> Axes:
    """The axes of a figure that pyplot knows nothing of."""
    return PaperFigure((width, height), layout="constrained").add_subplot()


def prepared(ax: Axes | None, size: tuple[float, float] = (6.0, 4.4)) -> Axes:
    """The axes to draw on: these, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(
            figsize=size, layout="constrained", FigureClass=PaperFigure
        ).add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(
    ax: Axes, entries: Sequence[tuple[Any, str]], place: str = "beside", **options: Any
) -> None:
    """A key to (artist, label) pairs: `beside` the axes, `above` them, or in a named corner."""
    handles, labels = zip(*entries, strict=True)
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "alignment": "left"}
    if place == "beside":
        style |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    elif place == "above":
        style |= {"loc": "lower right", "bbox_to_anchor": (1, 1), "frameon": False}
        style |= {"borderaxespad": 0, "columnspacing": 1.2, "handletextpad": 0.5}
        fits = sum(len(label) + 7 for label in labels) <= _KEY_ROOM
        style["ncols"] = len(labels) if fits else _KEY_ROOM // (max(map(len, labels)) + 7)
    else:
        style |= {"loc": place, "framealpha": 0.85, "edgecolor": "none"}
    key = ax.legend(handles, ["-"] * len(entries), **style | options)
    # Set afterwards, because Matplotlib may leave out a label that starts with an underscore.
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)
