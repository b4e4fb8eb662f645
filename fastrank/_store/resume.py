"""Decide how a study relates to the file that is already there."""

import collections
import enum

from .._base.errors import InputError
from .._engine.options import Options
from .._simulation.catalogue import Catalogue
from .._simulation.study import Study
from ..kernels._random import STREAM_VERSION
from .format import stored_options
from .reader import Stored
from .witness import changed_functions

_MUST_MATCH = {
    "seed": "seed",
    "ties": "tie rule",
    "bins": "bins",
    "keep": "keep",
    "method": "method",
}


class Relation(enum.Enum):
    """What a study is to a file whose results it would keep."""

    SAME = enum.auto()
    LARGER = enum.auto()  # More replicates or points, new labels or another order: it is copied.
    MORE_COLUMNS = enum.auto()  # More fusers or metrics: the same draws are measured again.


def _points(catalogue: Catalogue) -> list[str]:
    return [catalogue.definitions[index] for index in catalogue.of_point.tolist()]


def relation(stored: Stored, study: Study, options: Options, mend: str) -> Relation:
    """Compare, and refuse with every difference that would lose or mix results."""
    old, new = stored.recorded, stored_options(options)
    losses = [
        f"{name} {old[key]!r}, not {new[key]!r}"
        for key, name in _MUST_MATCH.items()
        if old[key] != new[key]
    ]
    if old["replicates"] > new["replicates"]:
        losses.append(f"{old['replicates']:,} replicates, more than {new['replicates']:,}")
    for key in ("fusers", "metrics"):
        if dropped := [label for label in old[key] if label not in new[key]]:
            losses.append(f"{key} that this study lacks ({', '.join(dropped)})")
    if old["fused_counts"] > new["fused_counts"]:
        losses.append("fused_counts, which this study lacks")
    if stored.stream_version != STREAM_VERSION:
        losses.append(f"stream version {stored.stream_version}, not {STREAM_VERSION}")
    old_points, new_points = _points(stored.catalogue), _points(study._catalogue)
    if lost := collections.Counter(old_points) - collections.Counter(new_points):
        losses.append(f"{lost.total():,} design points that this study lacks")
    if not losses and (changed := changed_functions(stored, options)):
        losses.append(f"results of other code for {' or '.join(changed)}")
    if losses:
        raise InputError(f"{stored.path} has {'; '.join(losses)}. {mend}")

    more = any(len(old[key]) < len(new[key]) for key in ("fusers", "metrics"))
    if more or old["fused_counts"] < new["fused_counts"]:
        return Relation.MORE_COLUMNS
    held = old, old_points, stored.catalogue.factors, stored.published
    wanted = new, new_points, study._catalogue.factors, study._published
    return Relation.SAME if held == wanted else Relation.LARGER
