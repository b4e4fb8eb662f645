"""Format 1, described as format 2. It has no checksums, so its parts are checked by each other."""

import json
from typing import Any

import h5py
import numpy as np

from .._simulation.catalogue import Catalogue, catalogue_of, entry_of
from .._simulation.inferred import inferred_levels
from .format import COLUMNS, DTYPES, SEALS

LACKING = ("positive_ranks", SEALS, "scenarios/kind")
_KEYS = {"positives", "negatives", "auc", "correlation", "family", "spread", "segments"}


def catalogue(definitions: list[bytes], factors: list[bytes], of_point: list[int]) -> Catalogue:
    """From its texts. Single scenarios had no factors but the user's, and get them now."""
    fields, levels = list(map(json.loads, definitions)), list(map(json.loads, factors))
    if any(entry.keys() - _KEYS for entry in fields) or set(of_point) != set(range(len(fields))):
        raise ValueError("its scenarios cannot be read")
    found = {} if any(levels) else inferred_levels([fields[index] for index in of_point])
    shared: dict[str, str] = {}
    entries = [entry_of(entry, len(entry["auc"]), "", shared)[:-1] for entry in fields]
    texts = [
        json.dumps(own | {n: c[at] for n, c in found.items()}) for at, own in enumerate(levels)
    ]
    columns = zip(*(entries[index] for index in of_point), strict=True)
    return catalogue_of([*columns, texts], shared, inferred=list(found))


def upgraded(recorded: dict[str, Any], starts: dict[str, Any]) -> dict[str, Any]:
    """The options without digests of users' code, and empty parts for what it lacks."""
    return {
        "recorded": {name: value for name, value in recorded.items() if name != "custom_code"},
        "starts": dict.fromkeys(DTYPES, np.zeros_like(starts["values"])) | starts,
    }


def described(file: h5py.File) -> dict[str, Any]:
    """The fields of `Stored` that each format keeps in its own way."""
    names = "scenarios/definition", "points/factors", "points/scenario"
    found = catalogue(*(file[name][:].tolist() for name in names))
    starts = {name: file[f"starts/{name}"][:] for name in DTYPES if name not in LACKING}
    recorded = json.loads(file.attrs["options"])
    agreements = [
        (recorded["replicates"], str(recorded["seed"]))
        == (file.attrs["replicates"], file.attrs["seed"]),
        *(
            np.array_equal(file[n], getattr(found, c))
            for n, c in COLUMNS.items()
            if n not in LACKING
        ),
        *(
            (len(s), s[0], s[-1]) == (len(found) + 1, 0, file[n].shape[-1])
            for n, s in starts.items()
        ),
        *(np.diff(s).min() >= 0 for s in starts.values()),
    ]
    if not all(agreements):
        raise ValueError("its parts disagree")
    return upgraded(recorded, starts) | {
        "catalogue": found,
        "text": file["study"].asstr()[()],
        "published": json.loads(file.attrs["published"]),
        "library_versions": json.loads(file.attrs["library_versions"]),
    }
