"""The cascade: a funnel in which each stage ranks only the top of the one before."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.checks import checked_integer, decimal, listed, real
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS, MAX_STAGES
from .._base.table import counted
from ..kernels._pass import steps
from .programs import Builder

if TYPE_CHECKING:
    from .fuser import Fuser

Keeps = tuple[int | float, ...]


class Stage(NamedTuple):
    """One stage of a cascade."""

    models: range  # those that it ranks by, counted from 0 among the cascade's own
    fuser: "Fuser | None"  # of those, if they are several
    keep: Fraction  # the most observations that go on; for the last stage, all


def checked_keep(what: str, value: Any) -> Keeps:
    """Accept each cut, as a count or as a share of the whole list."""
    keeps: list[int | float] = []
    for keep in listed(value):
        if not (number := real(f"each of {what}", keep)) > 0:
            raise InputError(f"each of {what} must be a count, or a share above 0, not {keep}")
        keeps.append(number if number < 1 else checked_integer(what, keep, 1, MAX_OBSERVATIONS))
    checked_integer("the number of a cascade's stages", len(keeps) + 1, 1, MAX_STAGES)
    for alike in [keep for keep in keeps if keep < 1], [keep for keep in keeps if keep >= 1]:
        if any(later > earlier for earlier, later in itertools.pairwise(alike)):
            raise InputError(f"{what} must not rise from one stage to the next, as {keeps} does")
    return tuple(keeps)


def cuts_objection(keeps: Keeps, models: int) -> str | None:
    """Why some cuts do not suit a number of models, if they do not."""
    if len(keeps) == models - 1:
        return None
    cuts, suited = counted(len(keeps), "cut"), counted(len(keeps) + 1, "model")
    return f"has {cuts} in keep, which suits {suited}"


def checked_combine(what: str, fuser: "Fuser") -> "Fuser":
    """Accept the fuser by which a cascade's stages rank."""
    rule, parameters = fuser._rule, fuser.parameters
    if fuser.function or rule.staged or parameters["models"] or parameters["lower"]:
        raise InputError(
            f"{what} must be a built-in fuser of all models, such as 'product', and not {fuser}; "
            "give models and lower to the cascade itself"
        )
    if rule.tables:
        try:
            rule.tables.knots(parameters, 2, None)
        except InputError as error:
            raise InputError(f"{what} must be fixed, as for real scores: {error}") from None
    return fuser


def stages(keeps: Keeps, combine: "Fuser | None", size: float) -> list[Stage]:
    """A cascade's stages in a list of this many observations."""
    whole = Fraction(size)
    counts = (decimal(keep) * whole if keep < 1 else Fraction(keep) for keep in keeps)
    _, *cuts = itertools.accumulate(counts, min, initial=whole)
    return [
        Stage(range(number + 1), combine._of_first(number + 1), keep)
        if combine and number
        else Stage(range(number, number + 1), None, keep)
        for number, keep in enumerate([*cuts, whole])
    ]


def result_rows(keeps: Keeps, combine: "Fuser | None") -> int:
    """The rows of a table that it may need: for two stages, each model's ranks, and a blend."""
    return 2 + (len(keeps) + 4 if combine else 0)


def _combined(builder: Builder, fuser: "Fuser", models: Sequence[int]) -> int:
    """Add the steps by which a fuser ranks a stage's rows."""
    rule, inputs = fuser._rule, list(models)
    if not rule.reads_scores:
        inputs = [builder.ranked(model, f"among survivors {at}") for at, model in enumerate(models)]
    elif builder.weighted_rows:  # See `scale_among_survivors`.
        for model, sign in itertools.product(models, [1] if rule.reads_moments else [1, -1]):
            builder.add(steps.SCORE_SUM, reals=[sign], inputs=[model], reads=steps.RAW_SCORES)
    builder.inputs = inputs
    given = {key: fuser.parameters[key] for key in rule.parameters}
    if rule.tables:
        given["table"] = rule.tables.knots(fuser.parameters, builder.size, None)
    return rule.recipe(builder, **given)


def add_steps(builder: Builder, keep: Keeps, combine: "Fuser | None") -> int:
    """The recipe of a cascade. Cascades that begin alike have the same steps that far."""
    models, size, last, described = builder.inputs, builder.size, -1, ""
    for number, stage in enumerate(stages(keep, combine, size)):
        own, row = [models[at] for at in stage.models], f"stage {number % 2}"
        described += f" {own} by {stage.fuser}"
        with builder.stage(last, described):
            if stage.fuser:
                last = _combined(builder, stage.fuser, own)
            else:
                last = builder.add(steps.MIN, scale=1, inputs=own, row=row)
        builder.end_stage(last, number, row)
        if number < len(keep) or not keep:
            builder.mark(last, keep=math.floor(stage.keep), shared=True)
            described += f" keeping {math.floor(stage.keep)}"
    return last
