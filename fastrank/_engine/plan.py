"""How much memory and time a scenario's replicates take."""

import itertools
import math
from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._base.limits import check_memory, memory_bytes
from .._model.scenario import Outline, Scenario
from . import dense, thinned
from .methods import METHODS
from .options import Options
from .outputs import shapes_of
from .reuse import per_outline


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess. It decides how work is cut up, and so no result depends on it."""
    if options.drawn.thins:
        return thinned.replicate_seconds(scenario, options)
    return dense.replicate_seconds(scenario._outline, options)


@per_outline
def _kept_bytes(outline: Outline, options: Options) -> tuple[int, int]:
    (_, *sums), (rankers, positives) = shapes_of(outline, options)
    metrics = len(options.metrics) if options.kept.rows else 0
    return 8 * sum(map(math.prod, sums)), 8 * rankers * (metrics + positives)


def tally_bytes(scenario: Scenario, options: Options) -> int:
    """The size of one set of sums."""
    return _kept_bytes(scenario._outline, options)[0]


def row_bytes(scenario: Scenario, options: Options) -> int:
    """What is kept of each replicate."""
    return _kept_bytes(scenario._outline, options)[1]


def thread_bytes(scenario: Scenario, options: Options) -> int:
    """The most that one thread needs."""
    if options.drawn.thins:
        return thinned.buffer_bytes(scenario, options) + tally_bytes(scenario, options)
    return dense.buffer_bytes(scenario._outline, options) + tally_bytes(scenario, options)


def _smaller_jobs(scenario: Scenario, options: Options) -> dict[str, dict[str, Any]]:
    """Changes of the options that may save memory, by what to call them."""
    changes: dict[str, dict[str, Any]] = {
        'keep="summary"': {"keep": "summary"},
        "fewer bins": {"bins": "none", "fused_counts": False},
    }
    other = "dense" if options.drawn.thins else "thinned"
    runs_as_asked = replace(options, method=other).for_scenario(scenario).method == other
    if runs_as_asked and not METHODS[other].objection(scenario):
        changes[f'method="{other}"'] = {"method": other}
    return changes


def check_memory_for(scenario: Scenario, options: Options, needs: Callable[[Options], int]) -> None:
    """Refuse a job whose `needs` do not fit, and name the fewest changes that would make them."""
    if needs(options) <= memory_bytes():
        return
    changes, advice = _smaller_jobs(scenario, options), list[str]()
    for count in range(len(changes), 0, -1):
        enough = [
            " with ".join(names)
            for names in itertools.combinations(changes, count)
            if needs(replace(options, **ChainMap(*map(changes.__getitem__, names))))
            <= memory_bytes()
        ]
        advice = enough or advice
    sizes = "positives" if options.drawn.thins else "observations"
    check_memory(needs(options), f"use {' or '.join(advice) or f'fewer {sizes}, models or fusers'}")
