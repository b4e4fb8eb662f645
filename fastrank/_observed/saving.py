"""A fitted fusion's file: a NumPy `.npz` archive, without pickle.

It holds what the fusion was fitted from and not the kernels' tables, which may change between
releases. In version 1, `header` is JSON text, `column0`, `column1`... are the reference scores,
and `absent`, if it is there, marks the missing ones.
"""

import json
import zipfile
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import choice, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_FUSED_COLUMNS
from .._rules.fuser import Fuser
from .inputs import MISSING_RULES, Scores, checked_scores

_FORMAT, _VERSION = "fastrank fusion", 1


class Recipe(NamedTuple):
    """All that determines a `Fusion`."""

    fuser: Fuser
    reference: Scores
    lower: tuple[int, ...]


def write_recipe(recipe: Recipe, path: Any, overwrite: bool) -> None:
    """Save a recipe in one step."""
    from .._base.files import new_file

    fuser, reference, lower = recipe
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
    }
    arrays: dict[str, Any] = {f"column{i}": column for i, column in enumerate(reference.columns)}
    if reference.absent is not None:
        arrays["absent"] = reference.absent
    with new_file(path, overwrite) as file:
        np.savez(file, header=json.dumps(header), **arrays)


def _version_1(header: dict[str, Any], archive: Any) -> Recipe:
    models = whole("the number of columns", header["models"], 1, MAX_FUSED_COLUMNS)
    columns = [archive[f"column{model}"] for model in range(models)]
    (size,) = columns[0].shape
    absent = archive.get("absent", np.zeros((models, size), bool))
    names = header["names"] and tuple(map(str, header["names"]))
    if (
        any(column.shape != (size,) or column.dtype.kind not in "biuf" for column in columns)
        or (absent.shape, absent.dtype) != ((models, size), bool)
        or (np.isnan(columns) & ~absent).any()
        or (names and len(names) != models)
    ):
        raise ValueError("its arrays do not agree")
    missing = choice("rule for missing scores", header["missing"], MISSING_RULES)
    reference = Scores(columns, absent if absent.any() else None, missing, names or None)
    lower = tuple(whole("a position", model, 0, models - 1) for model in header["lower"])
    return Recipe(Fuser(header["fuser"]), checked_scores(reference.complete()[0]), lower)


def read_recipe(path: Any) -> Recipe:
    """Load and check a recipe."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != _FORMAT:
                raise ValueError(f"it is marked {shown(header['format'])}")
            if header["version"] == 1:
                return _version_1(header, archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a fusion file, or is damaged: {error}") from None
    raise InputError(
        f"{path} has format version {shown(header['version'])}, and this release reads up to "
        f"{_VERSION}; upgrade fastrank"
    )
