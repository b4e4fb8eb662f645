"""Whether a user's own fusers and metrics still give what a file holds, by computing it again."""

import collections
import dataclasses
from typing import Any
from zlib import crc32

import numpy as np

from .._analysis.estimates import Sums
from .._engine.compute import Piece, compute
from .._engine.options import Options
from .._engine.plan import replicate_seconds
from .._engine.sums import Tally
from .._simulation.tasks import FIRST_REPLICATES, own_functions
from .reader import Reader, Stored

#: Scenarios are redone for about this long, but at least one is.
_SECONDS = 1.0
_MOST_SCENARIOS = 200


def witness(tally: Tally, count: int, options: Options, models: int) -> tuple[int, int]:
    """Some first replicates' count, and a checksum of their means in any order of the columns."""
    found = Sums.of(options, models, tally.moments, count).estimates()
    means = sorted((str(e.metric), str(e.ranker), e.mean) for e in found if e.versus is None)
    return count, crc32(repr(means).encode())


def witness_in(reader: Reader, index: int) -> tuple[int, int]:
    """A stored scenario's witness. In format 1 all of its replicates must serve."""
    seal, tally = reader.tally(index)
    if seal.get("witnessed"):
        return seal["witnessed"], seal["witness"]
    stored = reader.stored
    return witness(tally, seal["replicates"], stored.options, stored.catalogue.models.item(index))


def changed_functions(stored: Stored, options: Options) -> list[str]:
    """The labels of the functions that may differ from those with which a file was made."""
    held = *stored.options.fusers, *stored.options.metrics
    own = [label for label in own_functions(options) if label in held]
    if not own:
        return []
    known = {label: label for label in (*options.fusers, *options.metrics)}
    columns: dict[str, Any] = {
        n: tuple(map(known.get, getattr(stored.options, n))) for n in ("fusers", "metrics")
    }
    options = dataclasses.replace(options, fused_counts=False, **columns)
    catalogue, spent = stored.catalogue, 0.0
    with stored.open() as reader:
        done = reader.done()
        # The smallest of each kind come first, and then some from all over the study.
        begun = np.flatnonzero(done)
        begun = begun[
            np.argsort((catalogue.observations * done.astype(float))[begun], kind="stable")
        ]
        firsts = np.sort(np.unique(catalogue.kinds[begun], return_index=True)[1])
        order = [*begun[firsts].tolist(), *np.random.default_rng(0).permutation(begun).tolist()]
        for index in list(dict.fromkeys(order))[:_MOST_SCENARIOS]:
            scenario, seal = catalogue.scenario(index), reader.sums(index, ())[0]
            blocks = reader.rows("values", index, seal, 1 << 20)
            rows = next((block[:FIRST_REPLICATES] for block in blocks), None)
            count, checksum = witness_in(reader, index) if rows is None else (len(rows), 0)
            cost = count * replicate_seconds(scenario, options)
            if spent and spent + cost > _SECONDS:
                continue
            spent += cost
            again = compute(Piece(scenario, reader.constants(index), 0, count), options)
            if rows is None:
                if witness(again.tally, count, options, scenario.models)[1] != checksum:
                    return own
            elif (differs := (again.values != rows).any(0)).any():
                collections.deque(blocks, 0)  # Damage would look the same, so check the rest.
                fusers = zip(options.fusers, differs[0, scenario.models :], strict=True)
                return [str(fuser) for fuser, bad in fusers if bad and fuser in own] or own
    return []
