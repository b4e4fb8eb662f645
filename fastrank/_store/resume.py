"""Decide how a study relates to the file that is already there."""

import collections
import enum
import json

from .._base.errors import InputError
from .._engine.options import Options
from .._model.scenario import Scenario, identity
from .._simulation.study import Study
from ..kernels._random import STREAM_VERSION
from .layout import stored_options
from .reader import Stored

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
    LARGER = enum.auto()  # More replicates or points, or new labels: the results can be copied.
    MORE_COLUMNS = enum.auto()  # More fusers or metrics: the same draws are measured again.


def relation(
    stored: Stored,
    study: Study,
    options: Options,
    scenarios: list[Scenario],
    of_point: list[int],
    mend: str,
) -> Relation:
    """Compare, and refuse with every difference that would lose or mix results."""
    old, new = stored.recorded, stored_options(options)
    losses = [
        f"{name} {old[key]!r}, not {new[key]!r}"
        for key, name in _MUST_MATCH.items()
        if old[key] != new[key]
    ]
    if stored.stream_version != STREAM_VERSION:
        losses.append(f"stream version {stored.stream_version}, not {STREAM_VERSION}")
    if old["replicates"] > new["replicates"]:
        losses.append(f"{old['replicates']:,} replicates, more than {new['replicates']:,}")
    for key in ("fusers", "metrics"):
        if dropped := [label for label in old[key] if label not in new[key]]:
            losses.append(f"{key} that this study lacks ({', '.join(dropped)})")
    for label, digest in old["custom_code"].items():
        if new["custom_code"].get(label, digest) != digest:
            losses.append(f"other code for {label}")
    if old["fused_counts"] > new["fused_counts"]:
        losses.append("fused_counts, which this study lacks")
    definitions = [identity(scenario).encode() for scenario in scenarios]
    old_points = [stored.definitions[index] for index in stored.of_point]
    new_points = [definitions[index] for index in of_point]
    if lost := collections.Counter(old_points) - collections.Counter(new_points):
        losses.append(f"{lost.total():,} design points that this study lacks")
    if losses:
        raise InputError(f"{stored.path} has {'; '.join(losses)}. {mend}")

    if any(old[key] != new[key] for key in ("fusers", "metrics", "fused_counts")):
        return Relation.MORE_COLUMNS
    factors = [json.dumps(point.factors).encode() for point in study.points]
    held = old["replicates"], old_points, stored.factors, stored.published
    wanted = new["replicates"], new_points, factors, study._published
    return Relation.SAME if held == wanted else Relation.LARGER
