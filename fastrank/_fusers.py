"""Fusers' labels and parameters."""

import ast
import functools
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from ._errors import InputError, choice, is_list, keyed, listed, real, share, shown, whole
from ._limits import MAX_FUSED_COLUMNS, MAX_FUSERS, MAX_OBSERVATIONS

DEFAULT_FUSERS = ("min", "avg", "minavg")
_REQUIRED = object()

#: Each fuser's parameters and their defaults. None means "take it from the models".
PARAMETERS: dict[str, dict[str, Any]] = {
    "min": {},
    "max": {},
    "avg": {},
    "median": {},
    "minavg": {},
    "maxavg": {},
    "minavg_raw": {},
    "product": {},
    "rrf": {"k": 60},
    "blend": {"weight": _REQUIRED},
    "order": {"k": _REQUIRED},
    "weighted": {"weights": _REQUIRED},
    "vote": {"weights": None, "top": 0.1},
    "likelihood": {"auc": None, "good_fraction": None, "prevalence": None},
}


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

    def prepare(self, models: int, observations: int) -> Any:
        """This fuser as `fastrank.kernels.fuse_ranks` takes it, for one size of rank table."""
        from ._programs import make_program

        if self.name in ("likelihood", "custom"):
            raise InputError(f"{self} cannot be prepared for fuse_ranks; use simulate or fuse")
        models = whole("models", models, 1, MAX_FUSED_COLUMNS)
        size = whole("observations", observations, 1, MAX_OBSERVATIONS)
        return make_program([self], models, size, 2, False, {})


def _parse(label: str) -> tuple[str, dict[str, Any]]:
    word, bracket, rest = label.partition("(")
    name = choice("fuser", word, PARAMETERS)
    if not bracket:
        return name, {}
    try:
        call = ast.parse(f"f({rest.strip()}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            pairs = list(zip(list(PARAMETERS[name])[: len(call.args)], call.args, strict=True))
            pairs += [(str(keyword.arg), keyword.value) for keyword in call.keywords]
            if len(dict(pairs)) == len(pairs):
                return name, {key: ast.literal_eval(value) for key, value in pairs}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"cannot read the fuser {shown(label)}; write it like blend(weight=0.3) "
        "or weighted(weights=[2, 1, 1])"
    )


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _checked(name: str, given: dict[str, Any]) -> dict[str, Any]:
    if given and not PARAMETERS[name]:
        raise InputError(f"the fuser {name} takes no parameters")
    parameters = {**PARAMETERS[name], **keyed(name, given, PARAMETERS[name])}
    for key, value in parameters.items():
        what = f"{name}'s {key}"
        if value is None and PARAMETERS[name][key] is None:
            continue
        if value is _REQUIRED:
            raise InputError(f"the fuser {name} needs its {key}, as in {name}({key}=...)")
        if key == "weights":
            weights = [real(f"each of {what}", weight) for weight in listed(value)]
            if not is_list(value) or not any(weights) or min(weights) < 0:
                raise InputError(f"{what} must be a list with none below 0 and not all 0")
            parameters[key] = tuple(map(_plain, weights))
        elif name == "order":
            parameters[key] = whole(what, value, 1, MAX_FUSED_COLUMNS)
        elif name == "rrf":
            parameters[key] = _plain(real(what, value))
            if not 0 <= value <= 1e9:
                raise InputError(f"{what} must lie between 0 and 1e9, not {value}")
        else:
            closed = key not in ("auc", "prevalence")
            parameters[key] = _plain(share(what, value, zero=key == "weight", one=closed))
    return parameters


def _label(name: str, parameters: dict[str, Any]) -> str:
    listing = ", ".join(
        f"{key}={list(value) if isinstance(value, tuple) else value}"
        for key, value in parameters.items()
        if value != PARAMETERS[name][key]
    )
    return f"{name}({listing})" if listing else name


_from_label = functools.lru_cache(256)(Fuser)


def checked_fusers(fusers: Any) -> tuple[Fuser, ...]:
    """Accept a list of fusers, or their labels in one comma-separated string."""
    if type(fusers) is str:
        fusers = [part for part in re.split(r",(?![^()]*\))", fusers) if part.strip()]
    items = listed(fusers)
    whole("the number of fusers", len(items), 0, MAX_FUSERS)
    checked = tuple([_from_label(item) if type(item) is str else Fuser(item) for item in items])
    if len(set(checked)) < len(checked):
        twice = next(fuser for fuser in checked if checked.count(fuser) > 1)
        raise InputError(f"fusers lists {twice} twice")
    return checked


def check_fits(fuser: Fuser, models: int) -> None:
    """Refuse a fuser whose parameters do not suit this many models."""
    weights = fuser.parameters.get("weights")
    if weights is not None and len(weights) != models:
        raise InputError(f"{fuser} has {len(weights)} weights, but there are {models} models")
    if fuser.name == "order" and fuser.parameters["k"] > models:
        raise InputError(f"{fuser} needs {fuser.parameters['k']} models, but there are {models}")
