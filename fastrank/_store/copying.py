"""Carry a file's results over to its successor, whose columns may be in another order."""

import dataclasses

import numpy as np

from .._engine.compute import Computed
from .._engine.constants import split_constants
from .._engine.options import Options
from .._engine.sums import column_orders
from .._model.scenario import Scenario
from .._simulation.catalogue import Catalogue
from .._simulation.tasks import own_functions
from ..kernels._arrays import F64s
from .format import ROWS
from .reader import Reader, Stored
from .witness import witness_in
from .writer import Writer

_BLOCK_BYTES = 16 << 20


def begun_in(stored: Stored, catalogue: Catalogue) -> dict[int, tuple[int, int]]:
    """For those of some scenarios that a file has begun, their place in it and their replicates."""
    with stored.open() as reader:
        done = enumerate(zip(stored.catalogue.definitions, reader.done().tolist(), strict=True))
    begun = {text: (place, count) for place, (text, count) in done if count}
    return {i: begun[text] for i, text in enumerate(catalogue.definitions) if text in begun}


def _reordered(constants: F64s, scenario: Scenario, old: Options, new: Options) -> F64s:
    fusers = tuple(sorted(new.fusers, key=old.fusers.index))
    scores, tables = split_constants(constants, scenario, dataclasses.replace(new, fusers=fusers))
    return np.concatenate([scores, *(tables[fuser] for fuser in new.fusers if fuser in tables)])


def copy_results(source: Reader, target: Reader, options: Options) -> None:
    """Check and copy all that `source` holds. `options` are the target's, with their functions."""
    old, catalogue, writer = source.stored.options, target.stored.catalogue, Writer(target)
    moved = (old.metrics, old.fusers) != (options.metrics, options.fusers)
    for index, (place, done) in begun_in(source.stored, catalogue).items():
        (seal, tally), constants = source.tally(place), source.constants(place)
        models = catalogue.models.item(index)
        metrics, rankers = column_orders(old, options, models)
        if moved:
            tally = tally.reordered(old, options, models)
            constants = _reordered(constants, catalogue.scenario(index), old, options)
        writer.begin(
            index, constants, witness_in(source, place) if own_functions(options) else (0, 0)
        )
        for name in ROWS:
            start = 0
            for block in source.rows(name, place, seal, _BLOCK_BYTES):
                if moved:
                    block = (
                        block[:, metrics][..., rankers] if name == "values" else block[:, rankers]
                    )
                writer.add_rows(name, start, block)
                start += len(block)
        writer.add(index, 0, done, Computed(None, tally))
    writer.commit()
