"""HTML in which every plain string is escaped, so that users' text stays text."""

import base64
import html

from .._base.table import Table

#: A table shows at most this many rows.
MOST_ROWS = 300
_UNSCROLLED_ROWS = 16


class Markup(str):
    """Text that is HTML already."""


def joined(*parts: str) -> Markup:
    """Text and markup, one after another."""
    return Markup("".join(p if isinstance(p, Markup) else html.escape(p) for p in parts))


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """An element. `class_` stands for `class`."""
    pairs = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    return Markup(f"<{name}{pairs}>" + ("" if name == "img" else f"{joined(*children)}</{name}>"))


def note(*children: str) -> Markup:
    """A paragraph in small print."""
    return tag("p", *children, class_="note")


def data_url(media_type: str, content: bytes) -> str:
    """An address that holds the content itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def table(rows: Table) -> Markup:
    """The first rows of a table, in a box that scrolls if it has to."""
    size = "table long" if len(rows) > _UNSCROLLED_ROWS else "table"
    box = tag("div", Markup(rows._html(rows[:MOST_ROWS])), class_=size, tabindex="0")
    if len(rows) <= MOST_ROWS:
        return box
    return joined(box, note(f"Only the first {MOST_ROWS} rows are shown."))


def folded(title: str, *children: str) -> Markup:
    """A part that opens on a click."""
    return tag("details", tag("summary", title), *children)
