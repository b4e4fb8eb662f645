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
SELF_CONTAINED = {"tutorial.md", "study-files.md", "papers.md", "advice.md"}
SELF_CONTAINED |= {"figures.md", "own-scores.md", "ensemble-results.md", "power.md"}
SELF_CONTAINED |= {"example-screen.md", "score-files.md", "result-lists.md"}
_EXAMPLE = re.compile(
    r"^```(python|toml|console)\n(.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```)?", re.M | re.S
)


class Output(NamedTuple):
    span: tuple[int, int]  # of the text block's contents in the page
    shown: str
    printed: str


class _Tee(io.StringIO):
    def __init__(self, both):
        super().__init__()
        self.both = both

    def write(self, text):
        self.both.write(text)
        return super().write(text)


def examples(page):
    return list(_EXAMPLE.finditer(page.read_text("utf-8")))


def outputs(page):
    """Run a page's examples in the current folder, and yield each output that the page shows."""
    names = {"__name__": "__main__"}
    for example in examples(page):
        language, code, shown = example.groups()
        if language == "console" and page.name not in SELF_CONTAINED:
            continue
        with_notes = io.StringIO()
        plain = _Tee(with_notes)
        with contextlib.redirect_stdout(plain), contextlib.redirect_stderr(with_notes):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif language == "toml":
                Path("study.toml").write_text(code, "utf-8")
            else:
                for line in re.findall(r"^\$ fastrank (.*)", code, re.M):
                    assert main(shlex.split(line, comments=True)) == 0, with_notes.getvalue()
        if shown is not None:
            # A page may leave out the notes that a command writes to standard error.
            has_notes = with_notes.getvalue()[:5] == shown[:5] != plain.getvalue()[:5]
            printed = (with_notes if has_notes else plain).getvalue()
            yield Output(example.span("shown"), shown, re.sub(r"[ \r]+\n", "\n", printed))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found = list(outputs(page))
        text = page.read_text("utf-8")
        for (start, stop), _, printed in reversed(found):
            text = text[:start] + printed + text[stop:]
        page.write_text(text, "utf-8")
