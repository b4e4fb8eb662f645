"""Kinds of positives, and look-alikes: kinds of negatives that some models take for positives."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._base.checks import checked_fraction, checked_integer, keyed, listed
from .._base.errors import InputError, shown
from .._base.limits import MAX_MODELS, MAX_SUBTYPES

#: Shares may add up to this much more or less than they must.
_SLACK = 1e-9


class Subtype(NamedTuple):
    """A kind of observation: its share of its class, and each model's AUC on it."""

    share: float
    auc: tuple[float, ...]


class Missed(NamedTuple):
    """A kind of positive that some models, counted from 1, score as an ordinary negative."""

    share: float
    missed_by: tuple[int, ...]


class Fooling(NamedTuple):
    """A kind of negative that some models, counted from 1, score as a positive."""

    share: float
    fools: tuple[int, ...]


def _table(what: str, entry: Any, keys: Sequence[str]) -> dict[str, Any]:
    return keyed(what, entry._asdict() if hasattr(entry, "_asdict") else entry, keys)


def _aucs(value: Any) -> tuple[float, ...]:
    return tuple([checked_fraction("a subtype's auc", each) for each in listed(value)])


def _for_each(subtype: Subtype, models: int) -> Subtype:
    """One AUC stands for every model's."""
    if not models or len(subtype.auc) not in (1, models):
        raise InputError(f"each subtype's auc must be one number or {models}, one for each model")
    return Subtype(subtype.share, subtype.auc * (models // len(subtype.auc)))


def checked_subtypes(value: Any, models: Any) -> tuple[Subtype, ...]:
    """Accept subtypes that stand in place of `auc`, and leave out those of share 0."""
    if models is not None:
        models = checked_integer("models", models, 1, MAX_MODELS)
    entries, subtypes = listed(value), []
    checked_integer("the number of subtypes", len(entries), 1, MAX_SUBTYPES)
    for entry in entries:
        table = _table("subtype", entry, Subtype._fields)
        if "auc" not in table:
            raise InputError('each subtype needs an auc, as in {"share": 0.5, "auc": [0.99, 0.5]}')
        share = table.get("share", 1 / len(entries))
        share = checked_fraction("a subtype's share", share, zero=True, one=True)
        subtypes.append(Subtype(share, _aucs(table["auc"])))
    if abs((total := math.fsum(s.share for s in subtypes)) - 1) > _SLACK:
        raise InputError(
            f"the subtypes' shares add up to {total:.9g}, not 1; leave them out for equal shares"
        )
    models = models or max(len(s.auc) for s in subtypes)
    return tuple(s for s in (_for_each(each, models) for each in subtypes) if s.share)


def overall_aucs(subtypes: tuple[Subtype, ...]) -> list[float]:
    """Each model's AUC on the mixture of the subtypes."""
    total = math.fsum(subtype.share for subtype in subtypes)
    terms = [[subtype.share * auc for auc in subtype.auc] for subtype in subtypes]
    return [math.fsum(of_model) / total for of_model in zip(*terms, strict=True)]


def _numbers(key: str, value: Any, models: int, names: Sequence[str]) -> tuple[int, ...]:
    found = set()
    for model in listed(value):
        if isinstance(model, str) and model not in names:
            choices = f"they are {shown(list(names))}" if names else "count them from 1"
            raise InputError(f"{key} names {shown(model)}, which is none of the models; {choices}")
        number = names.index(model) + 1 if isinstance(model, str) else model
        found.add(checked_integer(f"each model in {key}, counted from 1,", number, 1, models))
    return tuple(sorted(found))


def checked_exceptions(
    what: str, value: Any, kind: type[Missed | Fooling], models: int, names: Sequence[str] | None
) -> tuple[Any, ...] | None:
    """Accept the kinds of a class that are not its ordinary one. Those of share 0 are left out."""
    entries, key, found = listed(value), kind._fields[1], list[Any]()
    checked_integer(f"the number of {what}", len(entries), 0, MAX_SUBTYPES)
    for entry in entries:
        table = _table(f"entry of {what}", entry, ("share", key, "auc"))
        if "share" not in table or len(table) != 2:
            raise InputError(
                f"each of {what} needs a share and either {key} or auc, "
                f'as in {{"share": 1e-5, "{key}": [1, 3]}}'
            )
        share = checked_fraction(
            f"each share in {what}", table["share"], zero=True, one=True, tiny=True
        )
        if "auc" in table:
            found.append(_for_each(Subtype(share, _aucs(table["auc"])), models))
        else:
            found.append(kind(share, _numbers(key, table[key], models, names or ())))
    if (total := math.fsum(each.share for each in found)) > 1 - _SLACK:
        raise InputError(
            f"the shares in {what} add up to {total:.9g}; they must stay under 1, since the rest "
            "of the class is what the models' own figures are about"
        )
    return tuple(each for each in found if each.share and each[1]) or None
