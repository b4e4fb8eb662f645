"""A fuser as users name it, and lists of them as the kernels' programs."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from .._base.checks import checked_integer, choice, keyed, listed, real
from .._base.errors import InputError, shown
from .._base.limits import MAX_FUSED_COLUMNS, MAX_FUSERS, MAX_ROWS
from ..kernels._pass.steps import Program
from .fusers import COMMON, OWN_CODE, REQUIRED, RULES, Rule
from .programs import Builder, steps_of

TIE_RULES = ("midrank", "random")


class Fuser(str):
    """A rule that merges the models' ranks or scores. It is its own label, as a string.

    Parameters
    ----------
    label
        A label such as ``"rrf"`` or ``"blend(weight=0.3)"``, or a function compiled with
        `numba.njit`. The function takes one observation's ranks as a float64 array and returns a
        number, of which the lowest ranks first.
    **parameters
        The rule's parameters. Every fuser takes ``models``: those to fuse, counted from 1, or
        their names. It also takes ``lower``: the columns of real scores in which lower means
        positive, given in the same way. A function takes a ``name`` for its label, and a number
        for each further argument that it has. A new number does not compile it again.

    Attributes
    ----------
    name : str
        The rule's name, which is ``"custom"`` for a function.
    parameters : Mapping
        Every parameter's value, with the defaults filled in.
    function : callable or None
        The function that it was made from, if any.

    Examples
    --------
    >>> Fuser("blend", weight=0.30)
    Fuser('blend(weight=0.3)')
    >>> Fuser("rrf(k=60)") == "rrf"
    True
    >>> Fuser("min", models=[1, 3])
    Fuser('min(models=[1, 3])')
    """

    name: str
    parameters: Mapping[str, Any]
    function: Callable[..., float] | None
    _own_name: str | None
    _rule: Rule

    def __new__(cls, label: str | Callable[..., float], /, **parameters: object) -> "Fuser":
        if isinstance(label, Fuser) and not parameters:
            return label
        if isinstance(label, Fuser) and label.function:
            parameters = {"name": label._own_name, **label.parameters, **parameters}
            label = label.function
        function = own_name = None
        if isinstance(label, str):
            name, given = _parse(label)
            checked = _checked(name, {**given, **parameters})
            defaults = {key: each.default for key, each in RULES[name].parameters.items()}
            listing = ", ".join(_assignments(checked, defaults))
            text = f"{name}({listing})" if listing else name
        elif hasattr(label, "py_func"):
            name, function = "custom", label
            own_name, checked = _checked_for_function(label, parameters)
            text = f"custom({', '.join([own_name, *_assignments(checked, {})])})"
        else:
            raise InputError(
                "a fuser is a label such as 'min' or a function compiled with numba.njit, "
                f"not {shown(label)}"
            )
        self = super().__new__(cls, text)
        vars(self).update(name=name, parameters=MappingProxyType(checked))
        vars(self).update(function=function, _own_name=own_name, _rule=_rule_of(name, checked))
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Fuser cannot be changed")

    def __reduce__(self) -> tuple[Any, ...]:
        if self.function:
            return functools.partial(Fuser, name=self._own_name, **self.parameters), (
                self.function,
            )
        return Fuser, (self.label,)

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

    def _of_first(self, models: int) -> "Fuser":
        """The same fuser of only the first so many models."""
        known = self._rule.parameters.items()
        return Fuser(self, **{key: p.of_first(self.parameters[key], models) for key, p in known})

    def prepare(self, models: int, observations: int) -> Program:
        """Make this fuser ready for `fastrank.kernels.fuse_ranks`.

        Parameters
        ----------
        models, observations
            The size of the rank tables that it will be given.

        Returns
        -------
        tuple
            An opaque argument, which your own `@njit` code can pass on.

        Examples
        --------
        >>> prepared = Fuser("minavg").prepare(models=3, observations=1000)
        """
        if self.function or self._rule.tables or self._rule.reads_scores or self._rule.staged:
            raise InputError(f"{self} cannot be prepared for fuse_ranks; use simulate or fuse")
        models = checked_integer("models", models, 1, MAX_FUSED_COLUMNS)
        size = checked_integer("observations", observations, 1, MAX_ROWS)
        return make_program([self], models, size, 2, False, {})


def _rule_of(name: str, parameters: Mapping[str, Any]) -> Rule:
    """A fuser's record. A cascade reads whatever the fuser of its stages does."""
    rule = RULES.get(name, OWN_CODE)
    if rule.staged and (combine := parameters["combine"]):
        shared = "reads_scores", "reads_moments", "bytes_a_rank"
        return rule._replace(**{field: getattr(combine._rule, field) for field in shared})
    return rule


def _literal(node: ast.expr, name: str, key: str) -> Any:
    """A parameter's value. A fuser's label needs no quotes, which a shell would take away."""
    parameter = RULES[name].parameters.get(key)
    if parameter and parameter.is_fuser and isinstance(node, ast.Name | ast.Call):
        return ast.unparse(node)
    return ast.literal_eval(node)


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
                return name, {key: _literal(value, name, key) for key, value in pairs}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"cannot read the fuser {shown(label)}; write it like blend(weight=0.3) "
        "or weighted(weights=[2, 1, 1])"
    )


def _checked(name: str, given: dict[str, Any]) -> dict[str, Any]:
    known, checked = {**RULES[name].parameters, **COMMON}, {}
    if not RULES[name].parameters and {str(key).lower() for key in given} - set(COMMON):
        raise InputError(f"the fuser {name} takes no parameters but models and lower")
    given = keyed(name, given, known)
    for key, parameter in known.items():
        value = given.get(key, parameter.default)
        if value is REQUIRED:
            raise InputError(f"the fuser {name} needs its {key}, as in {name}({key}=...)")
        unset = value is None and parameter.default is None
        value = Fuser(value) if parameter.is_fuser and not unset else value
        checked[key] = None if unset else parameter.check(f"{name}'s {key}", value)
    return checked


def _checked_for_function(function: Any, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A user's name for a function, and its parameters in the order in which it takes them."""
    name = given.pop("name", None) or function.__name__
    common = {key: given.pop(key, None) for key in COMMON}
    if not isinstance(name, str) or not re.fullmatch(r"[\w .<>=+-]+", name):
        raise InputError(f"a fuser's name may hold letters, digits and ' .=+-_', not {shown(name)}")
    checked: dict[str, Any] = {}
    if given:
        try:
            call = inspect.signature(function.py_func).bind("ranks", **given)
        except TypeError as error:
            raise InputError(f"the parameters do not suit custom({name}): {error}") from None
        call.apply_defaults()
        _, *arguments = call.arguments.items()
        checked = {key: real(f"{name}'s {key}", value) for key, value in arguments}
    for key, value in common.items():
        checked[key] = None if value is None else COMMON[key].check(f"{name}'s {key}", value)
    return name, checked


def _spelt(value: Any) -> str:
    if isinstance(value, Fuser):
        return repr(value.label)
    return str(list(value) if isinstance(value, tuple) else value)


def _assignments(parameters: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[str]:
    """The parameters that differ from their defaults, as a label writes them."""
    return [
        f"{key}={_spelt(value)}" for key, value in parameters.items() if value != defaults.get(key)
    ]


_from_label = functools.lru_cache(256)(Fuser)


def checked_fuser(fuser: Any) -> Fuser:
    """Accept one fuser."""
    return _from_label(fuser) if type(fuser) is str else Fuser(fuser)


def split_labels(text: str) -> list[str]:
    """Part labels at the commas that stand outside brackets and quotes."""
    parts, depth = [""], 0
    for piece in re.findall(r"""'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (piece == "(") - (piece == ")")
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part for part in parts if part.strip()]


def checked_fusers(fusers: Any) -> tuple[Fuser, ...]:
    """Accept a list of fusers, or their labels in one comma-separated string."""
    if type(fusers) is str:
        fusers = split_labels(fusers)
    items = listed(fusers)
    checked_integer("the number of fusers", len(items), 0, MAX_FUSERS)
    checked = tuple(map(checked_fuser, items))
    if len(set(checked)) < len(checked):
        twice = next(fuser for fuser in checked if checked.count(fuser) > 1)
        mend = '; tell them apart with Fuser(function, name="...")' if twice.function else ""
        raise InputError(f"fusers lists {twice} twice{mend}")
    return checked


DEFAULT_FUSERS = checked_fusers(["min", "avg", "minavg"])


def fused_models(fuser: Fuser, models: int, names: Sequence[str] | None = None) -> list[int]:
    """The models that a fuser reads, counted from 0."""
    return _positions(fuser, fuser.parameters["models"] or range(1, models + 1), models, names)


def turned_models(fuser: Fuser, models: int, names: Sequence[str] | None = None) -> list[int]:
    """The columns in which a fuser says that lower means positive, counted from 0."""
    return _positions(fuser, fuser.parameters["lower"] or (), models, names)


def with_lower(fuser: Fuser, columns: Sequence[int]) -> Fuser:
    """The same fuser for scores in which lower means positive in these columns, counted from 0."""
    return Fuser(fuser, lower=[column + 1 for column in columns] or None)


def _positions(
    fuser: Fuser, wanted: Iterable[int | str], models: int, names: Sequence[str] | None
) -> list[int]:
    found = []
    for model in wanted:
        if isinstance(model, str) and model not in (names or ()):
            choices = f"they are {shown(list(names))}" if names else "count them from 1"
            raise InputError(f"{fuser} names {model!r}, which is none of the models; {choices}")
        if isinstance(model, int) and model > models:
            raise InputError(f"{fuser} needs model {model}, but there are {models} models")
        found.append(list(names or ()).index(model) if isinstance(model, str) else model - 1)
    if len(set(found)) < len(found):
        raise InputError(f"{fuser} has one model twice, by name and by number")
    return found


def check_fits(fuser: Fuser, models: int, names: Sequence[str] | None = None) -> None:
    """Refuse a fuser whose parameters do not suit this many models."""
    count = len(fused_models(fuser, models, names))
    for key, parameter in fuser._rule.parameters.items():
        value = fuser.parameters[key]
        if value is not None and (why := parameter.objection(value, count)):
            fused = "it fuses" if fuser.parameters["models"] else "there are"
            raise InputError(f"{fuser} {why}, but {fused} {count} models")
        if value is not None and parameter.is_fuser:
            check_fits(value, count)


def make_program(
    fusers: Sequence[Fuser],
    models: int,
    size: float,
    unit: int,
    random_ties: bool,
    tables: Mapping[Fuser, Any],
    *,
    names: Sequence[str] | None = None,
    weighted: bool = False,
    quick: bool = False,
) -> Program:
    """Translate fusers, given the tables of those that have any. `Builder` explains the rest."""
    builder = Builder(models, size, unit, weighted, quick)
    for column, fuser in enumerate(fusers):
        check_fits(fuser, models, names)
        builder.begin(fuser.label, fused_models(fuser, models, names))
        given = {key: value for key, value in fuser.parameters.items() if key not in COMMON}
        if fuser._rule.tables:
            given["table"] = tables[fuser]
        if fuser.function:
            given["function"] = fuser.function
        builder.mark(fuser._rule.recipe(builder, **given), column=column)
    return builder.program(random_ties)


def check_succeeded(program: Program, fusers: Sequence[Fuser]) -> None:
    """Raise if a user's own fuser failed in the kernel."""
    for step in steps_of(program):
        if step.failed:
            raise InputError(f"the fuser {fusers[step.column]} raised an error or returned NaN")
