"""A fitted fusion's file: a NumPy `.npz` archive, without pickle.

It holds what the fusion was fitted from and not the kernels' tables, which may change between
releases. In version 1, `header` is JSON text, `column0`, `column1`... are the reference scores,
and `absent`, if it is there, marks the missing ones. Version 2 adds to the header the columns
`used`, the `alarm`, and a `digest` of all the rest. In version 3 the fuser's label says which
columns are used, and the rows may have `weights` and a stack's `corrections`, and the alarm
may have `log_odds`.
"""

import hashlib
import io
import json
import zipfile
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import checked_integer, choice, real
from .._base.errors import InputError, shown
from .._base.files import checked_path, new_file
from .._base.limits import MAX_FUSED_COLUMNS
from .._base.scores import MISSING_RULES, Scores, as_scores
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s

_FORMAT, _VERSION = "fastrank fusion", 3


class Alarm(NamedTuple):
    """A cutoff, and the false positive rate that it was set for."""

    fpr: float
    cutoff: float
    log_odds: float | None = None  # where a stack's cutoff lies between two reference rows


class Recipe(NamedTuple):
    """All that determines a `Fusion`."""

    fuser: Fuser
    reference: Scores
    lower: tuple[int, ...]
    #: What leaving each row out of a stack's fit would add to its log odds; NaN if not known.
    corrections: F64s | None = None
    alarm: Alarm | None = None


def _digest(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    """Unlike the archive's own checksums, this also covers the arrays' names and their number."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()


def write_recipe(recipe: Recipe, path: Any, overwrite: bool) -> None:
    """Save a recipe in one step."""
    fuser, reference, lower, corrections, alarm = recipe
    if fuser.function is not None:
        raise InputError(
            f"{fuser} is code, which a fusion file does not hold; fit it again instead"
        )
    if any(column.dtype.kind == "O" or column.itemsize > 8 for column in reference.columns):
        raise InputError("a fusion file holds scores of at most 64 bits; convert the reference")
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "fuser": fuser.label,
        "missing": reference.missing,
        "models": reference.models,
        "names": reference.names,
        "lower": lower,
        "alarm": alarm and alarm._asdict(),
    }
    arrays: dict[str, Any] = {f"column{i}": column for i, column in enumerate(reference.columns)}
    optional = {
        "absent": reference.absent,
        "weights": reference.weights,
        "corrections": corrections,
    }
    arrays |= {name: array for name, array in optional.items() if array is not None}
    with new_file(path, overwrite) as file:
        np.savez(file, header=json.dumps(header | {"digest": _digest(header, arrays)}), **arrays)


def _recipe(header: dict[str, Any], archive: dict[str, Any]) -> Recipe:
    if header["version"] > 1 and header.pop("digest") != _digest(header, archive):
        raise ValueError("its digest does not match")
    models = checked_integer("the number of columns", header["models"], 1, MAX_FUSED_COLUMNS)
    columns = [archive[f"column{model}"] for model in range(models)]
    (size,) = columns[0].shape
    absent = archive.get("absent", np.zeros((models, size), bool))
    names = header["names"] and tuple(map(str, header["names"]))
    if (
        any(column.shape != (size,) or column.dtype.kind not in "biuf" for column in columns)
        or (absent.shape, absent.dtype) != ((models, size), bool)
        or (np.isnan(columns) & ~absent).any()
        or len(archive.keys() - {"absent", "weights", "corrections"}) != models
        or archive.get("corrections", columns[0]).shape != (size,)
        or (names and len(names) != models)
    ):
        raise ValueError("its arrays do not agree")
    missing = choice("rule for missing scores", header["missing"], MISSING_RULES)
    reference = Scores(columns, absent, missing, names or None)
    reference = as_scores(reference, sample_weight=archive.get("weights"))
    lower = tuple(checked_integer("a position", at, 0, models - 1) for at in header["lower"] or ())
    fuser, corrections = Fuser(header["fuser"]), archive.get("corrections")
    if header.get("used"):
        fuser = Fuser(fuser, models=[model + 1 for model in header["used"]])
    if header["version"] < 3 and fuser._rule.learns:
        corrections = np.full(size, np.nan)
    alarm = header.get("alarm")
    alarm = alarm and Alarm(**{key: real(key, x) for key, x in alarm.items() if x is not None})
    return Recipe(fuser, reference, lower, corrections, alarm)


def _arrays(file: Any) -> dict[str, Any]:
    """Every array. Each is read to its end, since only then is its checksum tested."""
    with zipfile.ZipFile(file) as archive:
        if any(member.comment for member in archive.infolist()):
            raise ValueError("its list of arrays is broken")  # A comment may swallow the next one.
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
        }


def read_recipe(path: Any) -> Recipe:
    """Load and check a recipe."""
    try:
        content = checked_path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    try:
        arrays = _arrays(io.BytesIO(content))
        header = json.loads(arrays.pop("header").item())
        if header["format"] != _FORMAT:
            raise ValueError(f"it is marked {shown(header['format'])}")
        if header["version"] in range(1, _VERSION + 1):
            return _recipe(header, arrays)
    except Exception as error:  # Damage makes zipfile, its codecs and NumPy raise all kinds.
        raise InputError(f"{path} is not a fusion file, or is damaged: {error}") from None
    raise InputError(
        f"{path} has format version {shown(header['version'])}, and this release reads up to "
        f"{_VERSION}; upgrade fastrank"
    )
