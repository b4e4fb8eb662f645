"""What programs and pickles made with a release rely on."""

import argparse
import inspect
import pickle

import numpy as np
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
    assert sorted(found - pinned) == []


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_the_first_releases_pickles_load_and_work(tmp_path):
    old, said = pickle.loads((FILES / "release1.pickle").read_bytes())
    correlation = {"positive": 0.5, "negative": 0.1}
    scenario = fr.Scenario(6, 24, [0.9, 0.7], correlation=correlation, spread=[1, 2])
    assert old["scenario"] == old["exact"].scenario == scenario
    again = fr.simulate(old["scenario"], 5, seed=1, metrics=["ap"], bins=4)
    assert repr(old["result"]) == repr(again)
    assert old["result"].probability("ap", at_least=0.5) == again.probability("ap", at_least=0.5)
    np.testing.assert_array_equal(old["result"].negative_counts, again.negative_counts)
    np.testing.assert_array_equal(fr.sample(scenario, seed=1)[1], rows := said["rows"])
    assert fr.simulate(old["empirical"], 2).model_auc.shape == (2, 2)
    np.testing.assert_array_equal(old["fusion"].score(rows), said["fusion"])
    np.testing.assert_allclose(old["subspace"].score_samples(rows), said["subspace"])
    for name in ("tree", "committee"):
        np.testing.assert_allclose(old[name].predict_proba(rows), said[name], atol=1e-9)
    assert old["advice"].best == said["best"]
    assert said["best"] in repr(old["advice"])
    results = fr.run(old["study"], tmp_path / "out.h5")
    np.testing.assert_array_equal(results[0].fused_auc, old["block"].result.fused_auc)
