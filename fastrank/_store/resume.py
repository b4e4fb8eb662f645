"""Decide how a study relates to the file that is already there, and carry its results over."""

import collections
import dataclasses
import json
from typing import Any

from .._base.bins import AUTO_BINS
from .._base.errors import InputError
from .._engine.compute import Computed
from .._engine.options import Options, Relation, check_suits
from .._rules.metrics import kind_of
from .._simulation.catalogue import Catalogue
from .._simulation.study import Study
from ..kernels._random import STREAM_VERSION
from .format import ROWS
from .own_code import changed_functions, stored_fingerprint
from .reader import Reader, Stored
from .writer import Writer

_BLOCK_BYTES = 16 << 20
#: Version 0.1 drew so many alike scenarios, or more, with one call.
_BATCHED_SCENARIOS = 32


def _points(catalogue: Catalogue) -> list[str]:
    return [catalogue.definitions[index] for index in catalogue.of_point.tolist()]


def is_outdated(stored: Stored) -> bool:
    """Whether a file may hold results that this version computes differently."""
    if stored.version > 3:
        return False
    if any(kind_of(metric)[0].versus for metric in stored.options.metrics):
        return True
    scenarios = list(map(json.loads, stored.catalogue.definitions))
    for arguments, options in zip(scenarios, stored.settled, strict=True):
        was_reflected = options.drawn.evenly_spread and "correlation" in arguments
        if options.drawn.thins or (options.common and was_reflected):
            return True
    return stored.version < 3 and _has_mended_results(stored, scenarios)


def _has_mended_results(stored: Stored, scenarios: list[dict[str, Any]]) -> bool:
    """Whether a file of version 0.1 has any of that version's faults.

    Those are in `likelihood` with subtypes, and in correlated lattice scenarios that were drawn
    in batches. A point that stopped early under `until` is not outdated, since it can go on.
    """
    options, catalogue = stored.options, stored.catalogue
    if any(fuser.startswith("likelihood") for fuser in options.fusers):
        return any("subtypes" in arguments for arguments in scenarios)
    alike = collections.Counter(
        repr((sizes, arguments["correlation"], arguments.get("spread")))
        for sizes, arguments in zip(catalogue.sizes, scenarios, strict=True)
        if arguments.keys() - {"spread"} == {"positives", "negatives", "auc", "correlation"}
    )
    return options.method == "lattice" and max(alike.values(), default=0) >= _BATCHED_SCENARIOS


def _options_by_definition(stored: Stored) -> dict[str, Options]:
    return dict(zip(stored.catalogue.definitions, stored.settled, strict=True))


def settled_options(catalogue: Catalogue, options: Options, old: Stored | None) -> list[Options]:
    """Each scenario's options. One that `old` has keeps its method and bins, unless told others."""
    earlier, settled = _options_by_definition(old) if old else {}, []
    for definition, scenario in zip(catalogue.definitions, catalogue.built, strict=True):
        own = options.for_scenario(scenario)
        if was := earlier.get(definition):
            method = was.method if options.method is None else own.method
            bins = was.bins if options.bins == AUTO_BINS else own.bins
            own = dataclasses.replace(own, method=method, bins=bins)
            check_suits(own, scenario)
        settled.append(own)
    return settled


def relation(
    stored: Stored, study: Study, options: Options, settled: list[Options], advice: str
) -> Relation:
    """Compare, and refuse with every difference that would lose or mix results."""
    old = stored.options
    if old.until:  # Its cap is no loss, so long as no scenario has passed the new one.
        with stored.open() as reader:
            old = dataclasses.replace(old, replicates=int(reader.done().max()))
    found, losses = options.relation_to(old)
    earlier = _options_by_definition(stored)
    pairs = [
        (earlier.get(d, now), now)
        for d, now in zip(study._catalogue.definitions, settled, strict=True)
    ]
    for name in "method", "bins":
        values = dict.fromkeys((getattr(was, name), getattr(now, name)) for was, now in pairs)
        losses[:0] = [f"{name} {was!r}, not {now!r}" for was, now in values if was != now]
    if stored.stream_version != STREAM_VERSION:
        losses.append(f"stream version {stored.stream_version}, not {STREAM_VERSION}")
    old_points, new_points = _points(stored.catalogue), _points(study._catalogue)
    if lost := collections.Counter(old_points) - collections.Counter(new_points):
        losses.append(f"{lost.total():,} design points that this study lacks")
        if stored.version < 4 and any("segments" in text for text in lost):
            losses[-1] += ' (their curves stop at the scores, as family = "empirical" does now)'
        if stored.version < 3 and any("segments" in t and "correlation" not in t for t in lost):
            losses[-1] += " (they ignored their scores' correlation, as correlation = 0 does now)"
    if not losses and (changed := changed_functions(stored, options)):
        losses.append(f"results of other code for {' or '.join(changed)}")
    if losses:
        raise InputError(f"{stored.path} has {'; '.join(losses)}. {advice}")

    if found > Relation.LARGER:
        return found
    recorded = dataclasses.replace(stored.options, method=options.method, bins=options.bins)
    held = recorded, old_points, stored.catalogue.factors, stored.published
    wanted = options, new_points, study._catalogue.factors, study._published
    return Relation.SAME if held == wanted else Relation.LARGER


def begun_in(stored: Stored, catalogue: Catalogue) -> dict[int, tuple[int, int]]:
    """For those of some scenarios that a file has begun, their place in it and their replicates."""
    with stored.open() as reader:
        done = enumerate(zip(stored.catalogue.definitions, reader.done().tolist(), strict=True))
    begun = {text: (place, count) for place, (text, count) in done if count}
    return {i: begun[text] for i, text in enumerate(catalogue.definitions) if text in begun}


def copy_results(source: Reader, target: Reader, has_own_code: bool) -> None:
    """Check and copy all that `source` holds."""
    writer = Writer(target)
    for index, (place, done) in begun_in(source.stored, target.stored.catalogue).items():
        seal, tally = source.tally(place)
        fingerprint = stored_fingerprint(source, place) if has_own_code else (0, 0)
        writer.begin(index, source.constants(place), fingerprint)
        for name in ROWS:
            start = 0
            for block in source.rows(name, place, seal, _BLOCK_BYTES):
                writer.add_rows(name, start, block)
                start += len(block)
        writer.add(index, 0, done, Computed(None, tally))
    writer.commit()
