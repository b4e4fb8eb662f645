"""Which factors a report speaks of. Those that change together are one factor to a reader."""

import itertools
from collections.abc import Collection, Iterable

from .._analysis.bands import SIZES
from .._analysis.pooling import FuserMeans


def _count(means: FuserMeans, names: Iterable[str]) -> int:
    """How many combinations of levels some factors have, among the points that have begun."""
    return len(means.groups(list(names)))


def _size_factors(means: FuserMeans, designed: Collection[str]) -> list[str]:
    """The one or two class sizes that best describe how the points' sizes vary."""
    counts = {name: _count(means, [name]) for name in SIZES}
    varying = [name for name in SIZES if counts[name] > 1]
    if "observations" not in varying:  # The other three then all say the class balance.
        return varying[:1]
    if given := [name for name in varying if name in designed]:
        return given
    if means.is_scattered("prevalence"):
        return varying[:2]

    def untidiness(names: tuple[str, ...]) -> tuple[int, int]:
        """Fewer levels are better, and then rounder ones."""
        levels = (level for name in names for level in set(means.column(name)))
        digits = sum(len(f"{level:.11e}".partition("e")[0].rstrip("0")) for level in levels)
        return sum(counts[name] for name in names), digits

    choices: list[tuple[str, ...]] = [(name,) for name in sorted(varying, key="prevalence".__eq__)]
    choices += itertools.combinations(varying, 2)
    every = _count(means, SIZES)
    return list(min((names for names in choices if _count(means, names) == every), key=untidiness))


def main_factors(
    means: FuserMeans, names: Collection[str], inferred: Collection[str]
) -> dict[str, list[str]]:
    """The factors that vary on their own, each with the others that merely follow it."""
    main: dict[str, list[str]] = {
        name: [] for name in _size_factors(means, set(names) - set(inferred))
    }
    lists = {name for name in names if any(isinstance(level, list) for level in means.column(name))}
    if "mean_auc" in inferred:
        lists.add("auc")
    others = [name for name in names if name not in SIZES and _count(means, [name]) > 1]
    # Of factors that say the same, a plain number or word is the easiest to read.
    for name in sorted(others, key=lambda name: (name in lists, name == "mean_auc")):
        # A scattered factor tells all the points apart, and yet it explains no other number.
        known = [each for each in main if name in lists or not means.is_scattered(each)]
        leaders = [each for each in known if _count(means, [each]) == _count(means, [each, name])]
        if leaders:
            main[leaders[0]].append(name)
        elif name not in lists or _count(means, known) < _count(means, [*known, name]):
            main[name] = []
    return main
