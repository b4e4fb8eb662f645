"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: Pages whose shell examples need no file of the reader's own, and no cluster.
SELF_CONTAINED = {"tutorial.md", "study-files.md", "papers.md", "advice.md"}
SELF_CONTAINED |= {"figures.md", "own-scores.md", "ensemble-results.md", "power.md"}
SELF_CONTAINED |= {"example-screen.md", "score-files.md", "result-lists.md"}


def examples(page):
    return re.findall(r"^```(python|toml|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            (tmp_path / "study.toml").write_text(text, "utf-8")
        elif page.name in SELF_CONTAINED:
            for line in re.findall(r"^\$ fastrank (.*)", text, re.M):
                status, _, message = cli(*shlex.split(line, comments=True))
                assert status == 0, message


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
