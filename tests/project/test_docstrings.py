"""Docstrings are complete, and their examples run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import pytest

import fastrank as fr

MODULES = [module.name for module in pkgutil.walk_packages(fr.__path__, "fastrank.")]


def public_objects():
    """Each public function and class, and the public methods that fastrank defines for them."""
    for module in (fr, fr.exact, fr.kernels, fr.learn, fr.plot):
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", getattr(value, "py_func", value)
            # An estimator's methods are those that scikit-learn documents.
            documents_methods = inspect.isclass(value) and module is not fr.learn
            for member, method in inspect.getmembers(value) if documents_methods else ():
                ours = str(getattr(method, "__module__", "")).startswith("fastrank")
                if ours and inspect.isroutine(method) and not member.startswith("_"):
                    yield f"{module.__name__}.{name}.{member}", method


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+( \w+)?\n---|\Z)", text, re.M | re.S)
    return found[1] if found else ""


def faults(value):
    text = inspect.getdoc(value) or ""
    is_method = inspect.isroutine(value) and "." in value.__qualname__  # Its class has the example.
    if not is_method and ">>>" not in section(text, "Examples"):
        yield "has no example"
    if inspect.isclass(value) and (issubclass(value, Exception) or not section(text, "Parameters")):
        # Users get these objects from functions, and do not make them.
        return
    signature = inspect.signature(value)
    headings = " ".join(re.findall(r"^(\S[^:\n]*)", section(text, "Parameters"), re.M))
    for name, parameter in signature.parameters.items():
        if name != "self" and name not in re.findall(r"\w+", headings):
            yield f"does not describe {name}"
        is_named = parameter.kind != parameter.VAR_KEYWORD
        if is_named and re.fullmatch(r"(typing\.)?Any( \| None)?", str(parameter.annotation)):
            yield f"gives {name} the type Any"
    returns = not inspect.isclass(value) and signature.return_annotation not in (None, "None")
    if returns and not section(text, "Returns") + section(text, "Yields"):
        yield "does not say what it returns"


def test_public_docstrings_have_parameters_returns_and_an_example():
    found = [f"{name} {fault}" for name, value in public_objects() for fault in faults(value)]
    assert not found, "\n".join(found)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name)
    # Numba's dispatchers hide a kernel's docstring from doctest.
    kernels = {
        key: value.py_func
        for key, value in vars(module).items()
        if hasattr(value, "py_func") and value.__module__ == name
    }
    monkeypatch.setattr(module, "__test__", kernels, raising=False)
    assert doctest.testmod(module).failed == 0
