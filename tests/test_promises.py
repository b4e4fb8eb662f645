"""What programs written with a release rely on."""

import argparse
import inspect

import pytest

import fastrank as fr
from fastrank import _cli
from tests.conftest import ROOT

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


def test_the_public_names_parameters_and_flags_are_pinned(monkeypatch):
    """A release's line never leaves the file, except that a parameter may become optional."""
    pinned = set((FILES / "surface.txt").read_text().splitlines())
    found = {*python_surface(), *command_surface(monkeypatch)}
    assert sorted(pinned - found) == []
