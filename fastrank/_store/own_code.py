"""Whether a user's own fusers and metrics still give what a file holds, by computing it again."""

import collections
import dataclasses
from typing import Any
from zlib import crc32

import numpy as np

from .._analysis.estimates import Estimates
from .._engine.compute import Piece, compute
from .._engine.options import Options
from .._engine.plan import replicate_seconds
from .._simulation.tasks import FIRST_REPLICATES, own_functions
from .reader import Reader, Stored

#: Scenarios are redone for about this long, but at least one is.
_SECONDS = 1.0
_MOST_SCENARIOS = 200


def fingerprint(estimates: Estimates) -> tuple[int, int]:
    """Some first replicates' count, and a checksum of their means in any order of the columns."""
    means = sorted((str(e.metric), str(e.ranker), e.mean) for e in estimates if e.versus is None)
    return estimates.replicates, crc32(repr(means).encode())


def stored_fingerprint(reader: Reader, index: int) -> tuple[int, int]:
    """A stored scenario's fingerprint. Format 1 has none, so all of its replicates must serve."""
    stored, (seal, (moments,)) = reader.stored, reader.sums(index, ("moments",))
    if seal.get("fingerprinted"):
        return seal["fingerprinted"], seal["fingerprint"]
    sizes = stored.catalogue.sizes[index]
    return fingerprint(Estimates(stored.settled[index], sizes, moments, seal["replicates"]))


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
    catalogue, spent = stored.catalogue, 0.0
    with stored.open() as reader:
        # The sample is random, so that it comes from all over the study.
        begun = np.random.default_rng(0).permutation(np.flatnonzero(reader.done()))
        for index in begun[:_MOST_SCENARIOS].tolist():
            scenario, seal = catalogue.scenario(index), reader.sums(index, ())[0]
            options = dataclasses.replace(stored.settled[index], **columns)
            blocks = reader.rows("values", index, seal, 1 << 20)
            rows = next((block[:FIRST_REPLICATES] for block in blocks), None)
            count, checksum = stored_fingerprint(reader, index) if rows is None else (len(rows), 0)
            cost = count * replicate_seconds(scenario, options)
            if spent and spent + cost > _SECONDS:
                continue
            spent += cost
            again = compute(Piece(scenario, reader.constants(index), 0, count), options)
            if rows is None:
                if (
                    fingerprint(Estimates(options, scenario, again.tally.moments, count))[1]
                    != checksum
                ):
                    return own
            elif (differs := (again.values != rows).any(0)).any():
                collections.deque(blocks, 0)  # Damage would look the same, so check the rest.
                fusers = zip(options.fusers, differs[0, scenario.models :], strict=True)
                return [str(fuser) for fuser, bad in fusers if bad and fuser in own] or own
    return []
