"""Rows of results, and the ways to show them."""

import html
import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from .errors import printable, require

if TYPE_CHECKING:
    import pandas

FORMATS = ("table", "csv", "json", "markdown", "latex")
_PRINTED_ROWS = 60
#: Whatever some spreadsheet takes for the end of a cell.
_BREAKS = re.compile(r'[,;|"\x00-\x1f\x85\u2028\u2029]')
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|$~&@!]")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    # At the start of a row, these would be read as part of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


class Band(str):
    """A stretch of a scattered factor's levels. It is its own text, such as `0.6 to 0.68`."""

    low: float
    middle: float
    high: float

    def __new__(cls, levels: Sequence[float]) -> "Band":
        low, middle, high = levels[0], levels[len(levels) // 2], levels[-1]
        digits = min(12, max(3, 2 + len(f"{abs(high) / ((high - low) or math.inf):.0f}")))
        ends = (f"{end:.{digits}g}" if isinstance(end, float) else str(end) for end in (low, high))
        self = super().__new__(cls, " to ".join(dict.fromkeys(ends)))
        self.low, self.middle, self.high = low, middle, high
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Band, ([self.low, self.middle, self.high],)


class Row(dict[str, Any]):
    """A dict whose entries are also attributes. Its factors come first, each under its name.

    A factor that has the name of another entry gets `_factor` after it, except in `factors`.
    """

    def __init__(self, factors: Any = (), /, **fields: Any) -> None:
        self.factors: dict[str, Any] = dict(factors)
        self._factor_keys = _free_names(self.factors, fields)
        super().__init__(zip(self._factor_keys, self.factors.values(), strict=True), **fields)

    @property
    def clear(self) -> Any:
        """The entry of that name, which the method of dict would hide."""
        return self.__getattr__("clear")

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Table(list[Row]):
    """A list of rows that prints as a table."""

    @property
    def columns(self) -> list[str]:
        """Every row's keys, the factors first."""
        factors = dict.fromkeys(name for row in self for name in row._factor_keys)
        return list(factors | dict.fromkeys(name for row in self for name in row))

    def _filled_columns(self, rows: Sequence[Row]) -> list[str]:
        return [name for name in self.columns if any(row.get(name) is not None for row in rows)]

    def _cells(self, rows: Sequence[Row]) -> list[list[str]]:
        columns = self._filled_columns(rows)
        body = [[_cell(row, name) for name in columns] for row in rows]
        return [list(map(printable, columns)), *body]

    def _text(self, rows: Sequence[Row]) -> str:
        if not rows:
            return "(no rows)"
        cells = self._cells(rows)
        columns = []
        for column in zip(*cells, strict=True):
            numeric, width = _numeric(column), max(map(len, column))
            columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in column])
        return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))

    def _rest(self) -> str:
        hidden = len(self) - _PRINTED_ROWS
        return f"\n... and {hidden:,} more rows" if hidden > 0 else ""

    def __str__(self) -> str:
        return self._text(self)

    def __repr__(self) -> str:
        return self._text(self[:_PRINTED_ROWS]) + self._rest()

    def _html(self, rows: Sequence[Row]) -> str:
        if not rows:
            return "<p>(no rows)</p>"
        cells = self._cells(rows)
        left = ["" if _numeric(c) else ' style="text-align:left"' for c in zip(*cells, strict=True)]

        def line(tag: str, texts: list[str]) -> str:
            pairs = zip(left, map(html.escape, texts), strict=True)
            return f"<tr>{''.join(f'<{tag}{style}>{text}</{tag}>' for style, text in pairs)}</tr>"

        body = "\n".join(line("td", texts) for texts in cells[1:])
        # The classes keep a notebook from typesetting what stands between dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{line('th', cells[0])}</thead><tbody>{body}</tbody></table>"
        )

    def _repr_html_(self) -> str:
        return self._html(self[:_PRINTED_ROWS]) + self._rest()

    def _printed_columns(self) -> list[list[str]]:
        """Each column's heading and cells, with each estimate beside its standard error."""
        names = self._filled_columns(self)
        error_of = {name: f"{name}_se" for name in names if f"{name}_se" in names}
        if "se" in names[1:]:  # It is the error of the column before it.
            error_of[names[names.index("se") - 1]] = "se"
        return [
            [printable(name), *(_cell(row, name, error_of.get(name)) for row in self)]
            for name in names
            if name not in error_of.values()
        ]

    def to_markdown(self) -> str:
        """These rows as a Markdown table, with each estimate beside its error in one cell.

        Returns
        -------
        str

        Examples
        --------
        >>> print(Table([Row(fuser="minavg_raw", mean=0.95871, se=0.00012)]).to_markdown())
        | fuser | mean |
        | :-- | --: |
        | minavg\\_raw | 0.95871 ± 0.00012 |
        """
        columns = self._printed_columns()
        lines = [
            [_MARKDOWN_SPECIALS.sub(r"\\\g<0>", cell) for cell in line]
            for line in zip(*columns, strict=True)
        ]
        rule = ["--:" if _numeric(column) else ":--" for column in columns]
        return "\n".join(f"| {' | '.join(line)} |" for line in [*lines[:1], rule, *lines[1:]])

    def to_latex(self) -> str:
        """These rows as a LaTeX `tabular`, with each estimate beside its error in one cell.

        It needs no package.

        Returns
        -------
        str

        Examples
        --------
        >>> print(Table([Row(fuser="avg", mean=0.9302, se=0.0011)]).to_latex().splitlines()[4])
        avg & 0.9302 $\\pm$ 0.0011 \\\\
        """
        columns = self._printed_columns()
        lines = [" & ".join(map(_latex, line)) + r" \\" for line in zip(*columns, strict=True)]
        alignment = "".join("r" if _numeric(column) else "l" for column in columns) or "l"
        body = [r"\hline", *lines[:1], r"\hline", *lines[1:], r"\hline"]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}"])

    def to_frame(self) -> "pandas.DataFrame":
        """These rows as a pandas frame. A factor with lists among its levels becomes text.

        Returns
        -------
        pandas.DataFrame
        """
        factors = factor_columns([{name: row[name] for name in row._factor_keys} for row in self])
        return require("pandas", "analysis").DataFrame(
            {name: factors.get(name) or [row.get(name) for row in self] for name in self.columns}
        )


def _latex(cell: str) -> str:
    return re.sub(r"^-(?=\d)", "$-$", cell.translate(_LATEX_ESCAPES))


def _numeric(column: Sequence[str]) -> bool:
    """Whether the cells under a heading look like numbers."""
    return all(cell.lstrip("-+")[:1] in "0123456789" for cell in column[1:])


def counted(count: int, noun: str) -> str:
    """A number and its noun."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def level_text(level: Any) -> str:
    """A factor's level as it would be typed."""
    return level if isinstance(level, str) else json.dumps(level, ensure_ascii=False)


def short_level(level: Any) -> str:
    """A level for a sentence or a label, with powers of ten, and only the ends of a long list."""
    if type(level) in (int, float) and math.isfinite(level):
        digits, _, power = f"{level:.3e}".partition("e")
        if abs(level) < 1e5 or float(f"{digits}e{power}") != level:
            return str(level) if isinstance(level, int) else f"{level:.6g}"
        return f"{float(digits):g}×10{str(int(power)).translate(_SUPERSCRIPTS)}".removeprefix("1×")
    if not isinstance(level, list):
        return level_text(level)[:60]
    if len(level) > 7:
        return f"[{short_level(level[0])}, …, {short_level(level[-1])}] ({len(level)} values)"
    return f"[{', '.join(map(short_level, level))}]"[:60]


def number_text(value: float) -> str:
    """A number to five places, or to more where those would make it look like 0 or 1."""
    if math.isnan(value):
        return "-"
    if 0 < abs(value) < 1e-5:
        return f"{value:.1e}"
    places = 1 - math.floor(math.log10(1 - value)) if 1e-12 < 1 - value < 1e-5 else 5
    return f"{value:.{places}f}"


def estimate_text(mean: float, se: float) -> str:
    """A number with its standard error, to the places that give the error two digits."""
    if not 0 < se < math.inf:
        return number_text(mean)
    places = max(1 - math.floor(math.log10(se)), 0)
    text = f"{mean:.{places}f}"
    if float(text) in (0, 1) and mean not in (0, 1):  # Rounding would hide that it is neither.
        text = f"{mean:.1e}" if float(text) == 0 else number_text(mean)
    return f"{text} ± {se:.{places}f}"


def _cell(row: Row, name: str, error_name: str | None = None) -> str:
    value = row.get(name)
    if value is None:
        return ""
    if name in row._factor_keys or not isinstance(value, float):
        return printable(level_text(value))
    error = row.get(error_name) if error_name else None
    return estimate_text(value, error) if isinstance(error, float) else number_text(value)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return text
    try:
        float(text.replace(",", "."))
    except ValueError:
        return "'" + text
    return text


def quoted(text: str) -> str:
    """A CSV cell that stays one cell, whichever separator its reader expects."""
    return '"' + text.replace('"', '""') + '"' if _BREAKS.search(text) else text


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_rows(rows: Iterable[Row], columns: Sequence[str], form: str, out: TextIO) -> None:
    """Write rows in one of `FORMATS`. CSV and JSON are streamed, at full precision."""
    if form == "table":
        print(Table(rows), file=out)
    elif form in ("markdown", "latex"):
        table = Table(rows)
        print(table.to_markdown() if form == "markdown" else table.to_latex(), file=out)
    elif form == "csv":
        screened = printable if out.isatty() else str

        def cell(value: Any) -> str:
            if value is None or isinstance(value, float):
                return "" if value is None else repr(float(value))
            return quoted(spreadsheet_safe(screened(level_text(value))))

        print(*map(cell, columns), sep=",", file=out)
        for row in rows:
            out.write(",".join([cell(_defined(row.get(name))) for name in columns]) + "\n")
    else:
        out.write("[")
        for index, row in enumerate(rows):
            record = {name: _defined(row.get(name)) for name in columns}
            out.write(f"{',' if index else ''}\n{json.dumps(record)}")
        out.write("\n]\n")


def _free_names(names: Collection[str], taken: Collection[str]) -> list[str]:
    """Factors' names, with `_factor` after each one that is taken."""
    found = []
    for name in names:
        free = name
        while free in taken or (free != name and free in names):
            free += "_factor"
        found.append(free)
    return found


def factor_columns(
    points: Sequence[Mapping[str, Any]], taken: Collection[str] = ()
) -> dict[str, list[Any]]:
    """Each factor's level at each point, or None, in a form that can be grouped and indexed by.

    A factor whose levels are not all numbers, or all true or false, becomes text. One whose name
    is `taken` gets `_factor` after it.
    """
    names = dict.fromkeys(name for levels in points for name in levels)
    columns: dict[str, list[Any]] = {}
    for name, free in zip(names, _free_names(names, taken), strict=True):
        column = [levels.get(name) for levels in points]
        kinds = {type(level) for level in column if level is not None}
        if not (kinds <= {int, float} or kinds == {bool}):
            column = [None if level is None else level_text(level) for level in column]
        columns[free] = column
    return columns
