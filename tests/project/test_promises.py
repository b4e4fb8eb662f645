"""What programs written with a release rely on."""

import argparse
import inspect
import re

import pytest

import fastrank as fr
from fastrank import _cli
from tests.conftest import ROOT
from tests.manual import PAGES

FILES = ROOT / "tests" / "files"


def parameters(name, function):
    """The name, then each parameter with its place if it has one, and `?` if it is optional."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = f"{place}:" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({where}{each.name}{'?' * (each.default is not each.empty)})"


def python_surface():
    for module in (fr, fr.exact, fr.kernels, fr.learn, fr.plot):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                yield from parameters(name, getattr(value, "py_func", value))
                continue
            made = name.startswith("fastrank.learn") or value in (fr.Scenario, fr.Study, fr.Fuser)
            yield from parameters(name, value) if made else [name]
            own = [cls for cls in value.__mro__ if cls.__module__.startswith("fastrank")]
            for member in {m for cls in own for m in (*vars(cls), *inspect.get_annotations(cls))}:
                found = getattr(value, member, None)
                if not member.startswith("_") and not member.endswith("_request"):
                    routine = inspect.isfunction(found) or inspect.ismethod(found)
                    yield from (
                        parameters(f"{name}.{member}", found) if routine else [f"{name}.{member}"]
                    )


def command_surface(monkeypatch):
    parsers = []
    monkeypatch.setattr(
        argparse.ArgumentParser, "parse_args", lambda self, _: 1 / parsers.append(self)
    )
    with pytest.raises(TypeError):
        _cli.main([])
    for command, parser in parsers[0]._subparsers._group_actions[0].choices.items():
        for action in parser._actions:
            for flag in action.option_strings or [action.dest]:
                yield f"fastrank {command} {flag}"
                yield from (
                    f"fastrank {command} {flag} {choice}" for choice in action.choices or ()
                )


def shown_in_the_manual(lines):
    """The lines of which every name, parameter and flag stands in the manual's code."""
    pages = [page for page in PAGES if page.parent.name != "maintainers"]
    code = re.findall(r"```.*?```|`[^`]*`", " ".join(p.read_text("utf-8") for p in pages), re.S)
    words = set(re.findall(r"-*[A-Za-z_][\w-]*", " ".join(code)))
    # A class that users only receive need not be named.
    words |= {name for module in (fr, fr.exact) for name in module.__all__ if name[0].isupper()}
    return {line for line in lines if set(re.findall(r"-*[A-Za-z_][\w-]*", line)) <= words}


def test_what_the_manual_shows_is_pinned_and_no_more(monkeypatch):
    """A line leaves the file only with an upgrade step in the changelog."""
    pinned = set((FILES / "surface.txt").read_text().splitlines())
    found = {*python_surface(), *command_surface(monkeypatch)}
    assert sorted(pinned - found) == []
    assert sorted(pinned - shown_in_the_manual(found)) == []
