"""Carry a file's results over to its successor, whose columns may be in another order."""

import numpy as np

from .._engine.compute import Computed
from .._engine.draws import score_constant_count
from .._engine.options import Options
from .._engine.sums import Tally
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


def _reordered(tally: Tally, models: int, metrics: list[int], rankers: list[int]) -> Tally:
    count = len(rankers)
    pairs = [(a, b) for a in range(models, count) for b in range(models, a)]
    places = {frozenset(pair): 2 * count + at for at, pair in enumerate(pairs)}
    sums = [*rankers, *(count + k for k in rankers)]
    sums += [places[frozenset((rankers[a], rankers[b]))] for a, b in pairs]
    return Tally(
        tally.counts[rankers[: len(tally.counts)]],
        tally.moments[metrics][:, sums],
        tally.histogram[rankers[: len(tally.histogram)]],
    )


def _reordered_tables(constants: F64s, split: int, old: Options, new: Options) -> F64s:
    tabled = [fuser for fuser in new.fusers if fuser._rule.tables]
    if len(tabled) < 2:
        return constants
    before = [label for label in old.fusers if label in tabled]
    tables = constants[split:].reshape(len(tabled), -1)[list(map(before.index, tabled))]
    return np.concatenate([constants[:split], tables.ravel()])


def copy_results(source: Reader, target: Reader, options: Options) -> None:
    """Check and copy all that `source` holds. `options` are the target's, with their functions."""
    old, catalogue, writer = source.stored.options, target.stored.catalogue, Writer(target)
    metrics = list(map(old.metrics.index, options.metrics))
    fusers = list(map(old.fusers.index, options.fusers))
    moved = (old.metrics, old.fusers) != (options.metrics, options.fusers)
    for index, (place, done) in begun_in(source.stored, catalogue).items():
        (seal, tally), constants = source.tally(place), source.constants(place)
        models = catalogue.models.item(index)
        rankers = [*range(models), *(models + k for k in fusers)]
        if moved:
            tally = _reordered(tally, models, metrics, rankers)
            split = score_constant_count(catalogue.scenario(index))
            constants = _reordered_tables(constants, split, old, options)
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
