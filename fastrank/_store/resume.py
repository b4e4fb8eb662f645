"""Decide how a study relates to the file that is already there."""

import collections
import dataclasses

from .._base.errors import InputError
from .._engine.options import Options, Relation
from .._simulation.catalogue import Catalogue
from .._simulation.study import Study
from ..kernels._random import STREAM_VERSION
from .reader import Stored
from .witness import changed_functions


def _points(catalogue: Catalogue) -> list[str]:
    return [catalogue.definitions[index] for index in catalogue.of_point.tolist()]


def relation(stored: Stored, study: Study, options: Options, mend: str) -> Relation:
    """Compare, and refuse with every difference that would lose or mix results."""
    old = stored.options
    if old.until:  # Its cap is no loss, so long as no scenario has passed the new one.
        with stored.open() as reader:
            old = dataclasses.replace(old, replicates=int(reader.done().max()))
    found, losses = options.relation_to(old)
    if stored.stream_version != STREAM_VERSION:
        losses.append(f"stream version {stored.stream_version}, not {STREAM_VERSION}")
    old_points, new_points = _points(stored.catalogue), _points(study._catalogue)
    if lost := collections.Counter(old_points) - collections.Counter(new_points):
        losses.append(f"{lost.total():,} design points that this study lacks")
    if not losses and (changed := changed_functions(stored, options)):
        losses.append(f"results of other code for {' or '.join(changed)}")
    if losses:
        raise InputError(f"{stored.path} has {'; '.join(losses)}. {mend}")

    if found > Relation.LARGER:
        return found
    held = stored.options, old_points, stored.catalogue.factors, stored.published
    wanted = options, new_points, study._catalogue.factors, study._published
    return Relation.SAME if held == wanted else Relation.LARGER
