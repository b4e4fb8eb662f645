"""A fuser as users name it, and lists of them as the kernel's programs."""

import ast
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from .._base.checks import choice, keyed, listed, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_FUSED_COLUMNS, MAX_FUSERS, MAX_OBSERVATIONS
from ..kernels._arrays import I64s
from ..kernels._pass.fuse import Program
from .fusers import OWN_CODE, REQUIRED, RULES, Rule
from .programs import Builder, steps_of

DEFAULT_FUSERS = ("min", "avg", "minavg")
TIE_RULES = ("midrank", "random")


class Fuser(str):
    """A rule that merges the models' ranks. It is its own label, as a string.

    >>> Fuser("blend", weight=0.30)
    Fuser('blend(weight=0.3)')
    >>> Fuser("rrf(k=60)") == "rrf"
    True

    A function compiled with `numba.njit` also makes a fuser, labelled `custom(its name)`. It
    takes one observation's ranks as a float64 array and returns a number; lower ranks first.
    """

    name: str
    parameters: Mapping[str, Any]
    function: Callable[..., float] | None

    def __new__(cls, label: str | Callable[..., float], /, **parameters: Any) -> "Fuser":
        if isinstance(label, Fuser) and not parameters:
            return label
        function = None
        if isinstance(label, str):
            name, given = _parse(label)
            parameters = _checked(name, {**given, **parameters})
            text = _label(name, parameters)
        elif hasattr(label, "py_func") and not parameters:
            name, function, text = "custom", label, f"custom({label.__name__})"
        else:
            raise InputError(
                "a fuser is a label such as 'min' or a function compiled with numba.njit, "
                f"not {shown(label)}"
            )
        self = super().__new__(cls, text)
        vars(self).update(name=name, parameters=MappingProxyType(parameters), function=function)
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Fuser cannot be changed")

    def __reduce__(self) -> tuple[Any, ...]:
        return Fuser, (self.function or self.label,)

    def __repr__(self) -> str:
        return f"Fuser({self.label!r})"

    @property
    def label(self) -> str:
        """The label as a plain string."""
        return str.__str__(self)

    @property
    def _learns(self) -> bool:
        """Whether it has weights yet to learn from labels."""
        return self._rule.learns and self.parameters["weights"] is None

    @property
    def _rule(self) -> Rule:
        return OWN_CODE if self.function else RULES[self.name]

    def prepare(self, models: int, observations: int) -> Any:
        """This fuser as `fastrank.kernels.fuse_ranks` takes it, for one size of rank table."""
        if self.function or self._rule.tables:
            raise InputError(f"{self} cannot be prepared for fuse_ranks; use simulate or fuse")
        models = whole("models", models, 1, MAX_FUSED_COLUMNS)
        size = whole("observations", observations, 1, MAX_OBSERVATIONS)
        return make_program([self], models, size, 2, False, {})


def _parse(label: str) -> tuple[str, dict[str, Any]]:
    word, bracket, rest = label.partition("(")
    name = choice("fuser", word, RULES)
    if not bracket:
        return name, {}
    try:
        call = ast.parse(f"f({rest.strip()}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            pairs = list(
                zip(list(RULES[name].parameters)[: len(call.args)], call.args, strict=True)
            )
            pairs += [(str(keyword.arg), keyword.value) for keyword in call.keywords]
            if len(dict(pairs)) == len(pairs):
                return name, {key: ast.literal_eval(value) for key, value in pairs}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"cannot read the fuser {shown(label)}; write it like blend(weight=0.3) "
        "or weighted(weights=[2, 1, 1])"
    )


def _checked(name: str, given: dict[str, Any]) -> dict[str, Any]:
    known, checked = RULES[name].parameters, {}
    if given and not known:
        raise InputError(f"the fuser {name} takes no parameters")
    given = keyed(name, given, known)
    for key, parameter in known.items():
        value = given.get(key, parameter.default)
        if value is REQUIRED:
            raise InputError(f"the fuser {name} needs its {key}, as in {name}({key}=...)")
        unset = value is None and parameter.default is None
        checked[key] = None if unset else parameter.check(f"{name}'s {key}", value)
    return checked


def _label(name: str, parameters: dict[str, Any]) -> str:
    listing = ", ".join(
        f"{key}={list(value) if isinstance(value, tuple) else value}"
        for key, value in parameters.items()
        if value != RULES[name].parameters[key].default
    )
    return f"{name}({listing})" if listing else name


_from_label = functools.lru_cache(256)(Fuser)


def checked_fuser(fuser: Any) -> Fuser:
    """Accept one fuser."""
    return _from_label(fuser) if type(fuser) is str else Fuser(fuser)


def split_labels(text: str) -> list[str]:
    """Part labels at the commas that stand outside brackets."""
    return [part for part in re.split(r",(?![^()]*\))", text) if part.strip()]


def checked_fusers(fusers: Any) -> tuple[Fuser, ...]:
    """Accept a list of fusers, or their labels in one comma-separated string."""
    if type(fusers) is str:
        fusers = split_labels(fusers)
    items = listed(fusers)
    whole("the number of fusers", len(items), 0, MAX_FUSERS)
    checked = tuple(map(checked_fuser, items))
    if len(set(checked)) < len(checked):
        twice = next(fuser for fuser in checked if checked.count(fuser) > 1)
        raise InputError(f"fusers lists {twice} twice")
    return checked


def check_fits(fuser: Fuser, models: int) -> None:
    """Refuse a fuser whose parameters do not suit this many models."""
    for key, value in fuser.parameters.items():
        if value is not None and (why := fuser._rule.parameters[key].misfit(value, models)):
            raise InputError(f"{fuser} {why}, but there are {models} models")


def make_program(
    fusers: Sequence[Fuser],
    models: int,
    size: int,
    unit: int,
    random_ties: bool,
    tables: Mapping[Fuser, I64s],
) -> Program:
    """Translate fusers for `size` observations, given the tables of those that have any."""
    builder = Builder(models, size, unit)
    for column, fuser in enumerate(fusers):
        check_fits(fuser, models)
        given = dict(fuser.parameters) | ({"table": tables[fuser]} if fuser._rule.tables else {})
        given |= {"function": fuser.function} if fuser.function else {}
        builder.mark(fuser._rule.recipe(builder, **given), column=column)
    return builder.program(random_ties)


def check_succeeded(program: Program, fusers: Sequence[Fuser]) -> None:
    """Raise if a user's own fuser failed in the kernel."""
    for step in steps_of(program):
        if step.failed:
            raise InputError(f"the fuser {fusers[step.column]} raised an error or returned NaN")
