"""Run the manual's examples. A `text` block right after one shows what it prints.

After a change that is meant to alter that output, write it into the pages, and read the diff:

    python -m tests.manual [PAGE ...]
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from fastrank._cli import main
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: Pages whose shell examples need no file of the reader's own, and no cluster.
SELF_CONTAINED = {"tutorial.md", "study-files.md", "papers.md", "advice.md", "figures.md"}
SELF_CONTAINED |= {"own-scores.md", "ensembles.md", "power.md", "screen.md", "score-files.md"}
SELF_CONTAINED |= {"models.md"}
_EXAMPLE = re.compile(
    r"^```(python|toml|console)\n(.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```)?", re.M | re.S
)


class Output(NamedTuple):
    span: tuple[int, int]  # of the text block's contents in the page
    shown: str
    printed: str


class _Stream(io.TextIOWrapper):
    """Stands for standard output or error, which commands also write bytes to."""

    def __init__(self):
        super().__init__(io.BytesIO(), "utf-8", newline="", write_through=True)

    def getvalue(self):
        return self.buffer.getvalue().decode()


def examples(page):
    return list(_EXAMPLE.finditer(page.read_text("utf-8")))


def outputs(page):
    """Run a page's examples in the current folder, and yield each output that the page shows."""
    names = {"__name__": "__main__"}
    for example in examples(page):
        language, code, shown = example.groups()
        if language == "console" and page.name not in SELF_CONTAINED:
            continue
        plain = notes = _Stream()
        # A page shows a command's notes on standard error only if it begins with the first.
        if not (shown or "").startswith("Read "):
            notes = _Stream()
        with contextlib.redirect_stdout(plain), contextlib.redirect_stderr(notes):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif language == "toml":
                Path("study.toml").write_text(code, "utf-8")
            else:
                for line in re.findall(r"^\$ fastrank (.*)", code, re.M):
                    assert main(shlex.split(line, comments=True)) == 0, notes.getvalue()
        if shown is not None:
            printed = re.sub(r"[ \r]+\n", "\n", plain.getvalue())
            yield Output(example.span("shown"), shown, printed)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found = list(outputs(page))
        text = page.read_text("utf-8")
        for (start, stop), _, printed in reversed(found):
            text = text[:start] + printed + text[stop:]
        page.write_text(text, "utf-8")
