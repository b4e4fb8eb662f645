"""One thread's memory for the thinned pass. `kernels/_thinned/state.py` says what each array is.

The same code makes the arrays and counts their bytes, by being given either of two `new`s.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._base.limits import MAX_GRADES, check_memory
from ..._model.scenario import Scenario, models_of
from ..._rules.programs import MAX_RESULT_ROWS
from ...kernels._pass.knots import KNOTS
from ...kernels._random import TILE
from ...kernels._sort.scratch import carve, padded, scratch_bytes
from ...kernels._thinned.splitting import SPLIT
from ...kernels._thinned.state import Banks, Batch, Chains, Drawn, Lines, Places, Rows, Workspace
from ..methods import THINNED_BUNDLE, head_size

#: It takes a type and then the lengths of the axes, and returns an array. A bank's arrays are
#: `unset`, since they have room to grow that most runs never touch. The others hold zeros.
_New = Callable[..., Any]
f32, f64, i64, u32 = np.float32, np.float64, np.int64, np.uint32


class Extent(NamedTuple):
    """What the size of a workspace depends on, besides the scenario."""

    steps: int
    reads_scores: bool
    bank_rows: int  # the most that any step's bank has
    width: int = 0  # the most rows that are evaluated at once
    dimensions: int = 0  # a negative's independent normals
    result_rows: int = MAX_RESULT_ROWS  # of a table
    shows_points: bool = False  # whether `Drawn` keeps those, for a tuner
    shows_inputs: bool = False  # whether it keeps what a step reads, for `thinned_sample`


def _room_for(expected: int) -> int:
    """A number that a Poisson count passes with a chance below 1e-15."""
    return expected + 8 * math.isqrt(expected) + 24


def held_rows(scenario: Scenario) -> int:
    """The most rows that a replicate holds one by one."""
    if scenario.scores:
        return scenario.positives + len(scenario.scores.negative)
    return scenario.positives + _room_for(scenario.models * head_size(scenario))


def _key_count(scenario: Scenario) -> int:
    return int(
        padded(held_rows(scenario) if scenario.scores else THINNED_BUNDLE * scenario.positives)
    )


def _rows(new: _New, scenario: Scenario, extent: Extent) -> Rows:
    models, positives, held = scenario.models, scenario.positives, held_rows(scenario)
    head, scored = _room_for(head_size(scenario)), models if extent.reads_scores else 0
    return Rows(
        held=new(i64, 1),
        held_of_kind=new(i64, len(models_of(scenario)[0].negatives)),
        keys=new(u32, models + 1, _key_count(scenario)),
        latents=new(u32, models + 1, padded(head)),
        mixed=new(u32, models, padded(head)),
        normals=new(f64, models, padded(held)),
        weights=new(i64, held),
        table=new(f64, models + extent.result_rows, padded(held)),
        expected_ranks=new(f32, models, KNOTS + 1),
        scores=new(f64, scored, held),
        scaled=new(f64, scored, held),
        ends=new(i64, models, MAX_GRADES + 1),
        unlisted=new(f64, models),
        nodes=new(f64, 2, held + KNOTS + 2 if scored else 0),
        arrivals=new(f64, head),
        scatter=new(u32, padded(2 * positives)),
        values=new(i64, held),
        order=new(u32, held),
        entries=new(i64, held),
        places=Places(new(i64, positives), new(i64, positives), new(i64, positives)),
        distinct=new(i64, held),
        members=new(u32, held),
        spans=new(i64, held, 2),
        dropped=new(i64, held),
        survivors=new(i64, 3),
    )


def _banks(new: _New, models: int, entries: int, extent: Extent) -> Banks:
    return Banks(
        sizes=new(i64, extent.steps),
        values=new(i64, extent.steps, entries, unset=True),
        expected=new(f64, extent.steps, entries + 1, unset=True),
        with_held=new(f64, extent.steps, entries + 1, unset=True),
        scales=new(f64, extent.steps, models, 2),
        cuts=new(f64, extent.steps),
        survivors=new(i64, extent.steps),
    )


def _drawn(new: _New, models: int, entries: int, extent: Extent) -> Drawn:
    shown = entries + 1 if extent.shows_inputs else 0
    return Drawn(
        size=new(i64, 1),
        values=new(i64, entries, unset=True),
        weights=new(f64, entries, unset=True),
        order=new(u32, entries, unset=True),
        points=new(f32, extent.dimensions if extent.shows_points else 0, entries, unset=True),
        inputs=new(f64, max(models, 2), shown),  # A blend reads two rows, even of one model.
        sources=new(i64, shown),
        counts=new(i64, shown),
    )


def _batch(new: _New, models: int, extent: Extent) -> Batch:
    return Batch(
        points=new(u32, extent.dimensions, extent.width),
        normals=new(u32, models + 1, extent.width),
        highest=new(f32, extent.width),
        table=new(f64, models + extent.result_rows, extent.width),
        values=new(i64, extent.width),
        guides=new(f32, extent.width),
        earlier_values=new(i64, extent.width),
        entries=new(i64, extent.width),
        dropped=new(i64, extent.width),
        spare=new(f64, TILE * models),
    )


def _chains(new: _New, extent: Extent) -> Chains:
    seeds = 2 * SPLIT * extent.width
    return Chains(
        points=new(f32, extent.dimensions, extent.width),
        values=new(i64, extent.width),
        guides=new(f32, extent.width),
        moving=new(u32, extent.width),
        seeds=new(f32, seeds, extent.dimensions),
        seed_values=new(i64, seeds),
        seed_guides=new(f32, seeds),
    )


def _sorted_rows(scenario: Scenario, extent: Extent) -> int:
    return max(extent.bank_rows + held_rows(scenario), _key_count(scenario))


def _workspace(new: _New, scenario: Scenario, extent: Extent) -> Workspace:
    """A workspace whose `scratch` is still one array of bytes."""
    models, entries, width = scenario.models, extent.bank_rows + held_rows(scenario), extent.width
    return Workspace(
        rows=_rows(new, scenario, extent),
        banks=_banks(new, models, entries, extent),
        drawn=_drawn(new, models, entries, extent),
        batch=_batch(new, models, extent),
        chains=_chains(new, extent),
        lines=Lines(new(f32, extent.dimensions, width), new(f32, width), new(f32, width)),
        curve=new(f64, 2 * scenario.positives + 2, 2),
        scratch=new(np.uint8, scratch_bytes(_sorted_rows(scenario, extent), models), unset=True),
        interrupted=new(i64, 1),
    )


def workspace_bytes(scenario: Scenario, extent: Extent) -> int:
    """The size of what `make_workspace` returns."""
    sizes: list[int] = []

    def count(dtype: Any, *shape: int, unset: bool = False) -> None:
        sizes.append(np.dtype(dtype).itemsize * math.prod(shape))

    _workspace(count, scenario, extent)
    return sum(sizes)


def _new(dtype: Any, *shape: int, unset: bool = False) -> Any:
    return np.empty(shape, dtype) if unset else np.zeros(shape, dtype)


def make_workspace(scenario: Scenario, extent: Extent) -> Workspace:
    """One thread's memory."""
    check_memory(workspace_bytes(scenario, extent), "use fewer positives or fusers")
    space = _workspace(_new, scenario, extent)
    space.rows.weights.fill(1)
    for table in space.rows.table, space.batch.table:
        table.fill(1)  # Vector code reads whole tiles of ranks, and divides by them.
    buffer: Any = space.scratch
    return space._replace(scratch=carve(buffer, _sorted_rows(scenario, extent)))
