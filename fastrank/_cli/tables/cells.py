"""What one cell's text means."""

import re

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
TRUTHS = {"true": 1, "false": 0, "t": 1, "f": 0}
MARKS = (".", ",")
#: Identifiers compare as text, but for zeros after a whole number's point.
WHOLE_NUMBER = r"^(-?[\d:]+)\.0+$"

_SPACES = " '\u2019\u00a0\u202f"
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in (MARKS, MARKS[::-1])
}
_UNGROUPED = {mark: str.maketrans("", "", other + _SPACES) for mark, other in (MARKS, MARKS[::-1])}


def tidy(cell: str) -> str:
    """A cell without the spaces around it, or the quotes that follow such a space."""
    return cell.strip().strip('"')


def folded(cell: str) -> str:
    """A name or label in the form in which two are compared."""
    return " ".join(tidy(cell).casefold().split())


def identifier(cell: str) -> str:
    """A group's name in the form in which two are compared."""
    return re.sub(WHOLE_NUMBER, r"\1", tidy(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell says that there is no value."""
    return folded(cell) in MISSING


def number(cell: str, mark: str) -> float | None:
    """A cell's value under one decimal mark, or None. Integers stay exact.

    >>> number("1.234,5", ","), number("12.5 %", "."), number("1,5", ".")
    (1234.5, 0.125, None)
    """
    text = tidy(cell).replace("\u2212", "-")
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if _GROUPED[mark].fullmatch(text):
        text = text.translate(_UNGROUPED[mark])
    if "_" in text or (mark == "," and "." in text):
        return None
    try:
        if text.lstrip("-+").isdecimal() and not percent:
            return int(text)
        value = float(text.replace(mark, ".") + ("e-2" if percent else ""))
    except ValueError:
        return None
    return value if value == value else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return any(number(cell, mark) is not None for mark in MARKS)
