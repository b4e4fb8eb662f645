"""A fitted fusion's file: a NumPy `.npz` archive, without pickle.

It holds what the fusion was fitted from and not the kernels' tables, which may change between
releases. In version 1, `header` is JSON text, `column0`, `column1`... are the reference scores,
and `absent`, if it is there, marks the missing ones. Version 2 adds to the header the columns
`used`, the `alarm`, and a `digest` of all the rest.
"""

import hashlib
import io
import json
import zipfile
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import choice, real, share, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_FUSED_COLUMNS
from .._rules.fuser import Fuser
from .inputs import MISSING_RULES, Scores, checked_scores

_FORMAT, _VERSION = "fastrank fusion", 2


class Recipe(NamedTuple):
    """All that determines a `Fusion`."""

    fuser: Fuser
    reference: Scores
    lower: tuple[int, ...]
    used: tuple[int, ...] | None = None  # the columns that are fused, if not all
    alarm: tuple[float, float] | None = None  # the false positive rate, and the cutoff for it


def _digest(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    """Unlike the archive's own checksums, this also covers the arrays' names and their number."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()


def write_recipe(recipe: Recipe, path: Any, overwrite: bool) -> None:
    """Save a recipe in one step."""
    from .._base.files import new_file

    fuser, reference, lower, used, alarm = recipe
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
        "used": used,
        "alarm": alarm and dict(zip(("fpr", "cutoff"), alarm, strict=True)),
    }
    arrays: dict[str, Any] = {f"column{i}": column for i, column in enumerate(reference.columns)}
    if reference.absent is not None:
        arrays["absent"] = reference.absent
    with new_file(path, overwrite) as file:
        np.savez(file, header=json.dumps(header | {"digest": _digest(header, arrays)}), **arrays)


def _recipe(header: dict[str, Any], archive: dict[str, Any]) -> Recipe:
    if header["version"] == 1:
        header |= {"used": None, "alarm": None}
    elif header.pop("digest") != _digest(header, archive):
        raise ValueError("its digest does not match")
    models = whole("the number of columns", header["models"], 1, MAX_FUSED_COLUMNS)
    columns = [archive[f"column{model}"] for model in range(models)]
    (size,) = columns[0].shape
    absent = archive.get("absent", np.zeros((models, size), bool))
    names = header["names"] and tuple(map(str, header["names"]))
    if (
        any(column.shape != (size,) or column.dtype.kind not in "biuf" for column in columns)
        or (absent.shape, absent.dtype) != ((models, size), bool)
        or (np.isnan(columns) & ~absent).any()
        or len(archive) != models + ("absent" in archive)
        or (names and len(names) != models)
    ):
        raise ValueError("its arrays do not agree")
    missing = choice("rule for missing scores", header["missing"], MISSING_RULES)
    reference = Scores(columns, absent if absent.any() else None, missing, names or None)
    lower, used = (
        tuple(whole("a position", model, 0, models - 1) for model in header[key] or ())
        for key in ("lower", "used")
    )
    alarm = header["alarm"]
    alarm = alarm and (share("fpr", alarm["fpr"]), real("cutoff", alarm["cutoff"]))
    return Recipe(Fuser(header["fuser"]), checked_scores(reference), lower, used or None, alarm)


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
    from .._base.files import checked_path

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
