"""A sheet as the features, classes and groups that learners are trained on."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError
from ..kernels._arrays import F64s
from .choosing import choose
from .messages import say
from .tables.columns import classes_of
from .tables.sheet import Field, Sheet, listing

#: Some of scikit-learn's learners work in float32.
_LARGEST_FEATURE = 1e30


def features_of(sheet: Sheet, arguments: argparse.Namespace, roles: dict[Field, str]) -> F64s:
    """The (rows, features) numbers, with an account of them on standard error."""
    taken, left_out = choose(sheet, arguments, "features", roles)
    for field, (values, gaps) in taken.items():
        unusable = ~(abs(values) <= _LARGEST_FEATURE) | (False if gaps is None else gaps)
        if unusable.any():
            raise InputError(
                f"{field.cell(int(unusable.argmax()))}, but a feature needs a number "
                f"within ±{_LARGEST_FEATURE:g} in every row; correct it, or use --exclude"
            )
    say(f"Features: {listing([field.name for field in taken])}.")
    say(f"Left out: {left_out}.")
    return np.column_stack([values.astype(float) for values, _ in taken.values()])


def texts_of(field: Field, groups: bool = False) -> NDArray[Any]:
    """A column of classes or `groups`, with one spelling for each. A group may be called NA."""
    codes, spellings = classes_of(field, missing={""}) if groups else classes_of(field)
    return np.array(spellings)[codes]
