"""One model, as its users know it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_fraction, checked_integer, choice, is_list, keyed, listed
from .._base.errors import InputError, shown
from .._base.limits import MAX_MODELS, MAX_ROC_POINTS
from .curves import Binormal, Exponential, Pair, Points, Smooth, probit
from .distributions import Distribution, checked_distribution
from .traits import checked_spread

MODEL_KEYS = "auc", "tpr", "fpr", "eer", "positive", "negative", "spread", "family"
_WAYS = "auc, eer, tpr with fpr, or positive with negative"
_LONGEST_NAME = 200


class Model:
    """One model, described in any one of four ways. Its figures are against ordinary negatives.

    Parameters
    ----------
    auc : float, optional
        Its AUC.
    tpr, fpr : float or list of float, optional
        A point of its ROC curve, as on a data sheet, or several. The curve is then straight
        between them on DET axes, and goes on straight past the ends.
    eer : float, optional
        Its equal error rate.
    positive, negative : distribution, optional
        Each class's scores, as any continuous SciPy distribution, frozen or in the newer style.
        A table such as ``{"distribution": "t", "df": 3, "loc": 6}`` serves too.
    spread : float, optional
        With `auc`, `eer` or one point the curve is binormal, and this is the positives' standard
        deviation over the negatives'. It is 1 by default.
    family : {"binormal", "exponential"}, optional
        With `auc`, the shape of the curve.

    Examples
    --------
    >>> Model(tpr=0.8, fpr=1e-5)
    Model(tpr=0.8, fpr=1e-05)
    >>> round(Model(eer=0.01).auc, 4)
    0.9995
    >>> from scipy import stats
    >>> round(Model(positive=stats.expon(scale=9), negative=stats.expon()).auc, 4)
    0.9
    """

    def __init__(
        self,
        *,
        auc: float | None = None,
        tpr: ArrayLike | None = None,
        fpr: ArrayLike | None = None,
        eer: float | None = None,
        positive: object = None,
        negative: object = None,
        spread: float | None = None,
        family: str | None = None,
    ) -> None:
        values = auc, tpr, fpr, eer, positive, negative
        given = [key for key, value in zip(MODEL_KEYS, values, strict=False) if value is not None]
        slope: Any = 1.0 if spread is None else checked_spread(spread, 1)
        is_exponential = choice("family", family or "binormal", _FAMILIES) == "exponential"
        arguments: dict[str, Any]
        curve: Smooth
        if given == ["auc"]:
            arguments = {"auc": (area := checked_fraction("auc", auc))}
            curve = Exponential(area) if is_exponential else Binormal.of(area, slope)
        elif given == ["eer"]:
            arguments = {"eer": (rate := checked_fraction("eer", eer, tiny=True))}
            curve = Binormal(-probit(rate) * (1 + slope), slope)
        elif given == ["tpr", "fpr"]:
            true, false = _checked_points(tpr, fpr)
            if len(true) > 1:
                arguments, curve = {"tpr": true, "fpr": false}, Points(true, false)
            else:
                arguments = {"tpr": true[0], "fpr": false[0]}
                curve = Binormal(slope * probit(true[0]) - probit(false[0]), slope)
        elif given == ["positive", "negative"]:
            pair = {"positive": positive, "negative": negative}
            arguments = {key: checked_distribution(key, value) for key, value in pair.items()}
            curve = Pair(**arguments)
            curve.auc  # noqa: B018  # This refuses parameters that are out of range.
        else:
            raise InputError(f"a model takes one of {_WAYS}; found {', '.join(given) or 'none'}")
        if slope != 1 and not isinstance(curve, Binormal):
            raise InputError("spread is for a binormal model: one with an auc, an eer or one point")
        if is_exponential and not isinstance(curve, Exponential):
            raise InputError("an exponential model is described by its auc")
        arguments |= {"spread": slope} if slope != 1 else {}
        arguments |= {"family": "exponential"} if is_exponential else {}
        self._arguments, self._curve = arguments, curve

    @property
    def auc(self) -> float:
        """The chance that it scores a positive above an ordinary negative."""
        return float(self._arguments.get("auc") or self._curve.auc)

    def _table(self) -> dict[str, Any]:
        """Its arguments as a study file gives them."""
        return {
            key: value.argument() if isinstance(value, Distribution) else value
            for key, value in self._arguments.items()
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._arguments == other._arguments

    def __hash__(self) -> int:
        return hash(self._curve)

    def __repr__(self) -> str:
        shown = {k: list(v) if isinstance(v, tuple) else v for k, v in self._arguments.items()}
        return f"Model({', '.join(f'{key}={value!r}' for key, value in shown.items())})"


_FAMILIES = "binormal", "exponential"


def _checked_points(tpr: Any, fpr: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The distinct points in rising order, without the corners that every curve has."""
    true, false = (
        [checked_fraction(f"each {name}", r, zero=True, one=True, tiny=True) for r in listed(rates)]
        for name, rates in (("tpr", tpr), ("fpr", fpr))
    )
    if len(true) != len(false):
        raise InputError(f"tpr has {len(true)} rates and fpr has {len(false)}; they must be pairs")
    points = sorted(set(zip(false, true, strict=True)) - {(0, 0), (1, 1)})
    checked_integer(
        "the number of points between (0, 0) and (1, 1)", len(points), 1, MAX_ROC_POINTS
    )
    for at, (rate, caught) in enumerate(points):
        if not (0 < rate < 1 and 0 < caught < 1):
            raise InputError(
                f"tpr {caught:g} at fpr {rate:g} lies at infinity on DET axes; for a rate that was "
                "measured as 0 or 1, give the nearest that the test could have shown"
            )
        if at and caught < points[at - 1][1]:
            raise InputError(
                f"no ROC curve passes through these points: tpr falls from {points[at - 1][1]:g} "
                f"to {caught:g} as fpr rises from {points[at - 1][0]:g} to {rate:g}"
            )
    false, true = np.transpose(points).tolist()
    return tuple(true), tuple(false)


def are_described(models: Any) -> bool:
    """Whether a scenario's `models` describes each of them, and is not their number."""
    return is_list(models) or isinstance(models, Mapping | Model)


def checked_models(models: Any) -> tuple[tuple[Model, ...], list[Any] | None]:
    """Accept a list of models or of their tables, or a dict of either. Return any names too."""
    names = list(models) if isinstance(models, Mapping) else None
    entries = list(models.values()) if names is not None else listed(models)
    checked_integer("the number of models", len(entries), 1, MAX_MODELS)
    found = []
    for name, entry in zip(names or range(1, len(entries) + 1), entries, strict=True):
        if not isinstance(entry, Model | Mapping):
            raise InputError(
                "models must be their number, or a list or dict of fastrank.Model, "
                f"but it holds {shown(entry)}"
            )
        try:
            found.append(
                entry if isinstance(entry, Model) else Model(**keyed("model", entry, MODEL_KEYS))
            )
        except InputError as error:
            raise InputError(f"{error} (in model {shown(name)})") from None
    return tuple(found), names


def checked_names(names: Any, models: int) -> tuple[str, ...] | None:
    """Accept a name for each model. None stands for "model 1", "model 2" and so on."""
    given = listed(names)
    if len(given) != models or len(set(map(str, given))) < models:
        raise InputError(f"names must hold {models} different names, one for each model")
    if given == [f"model {number}" for number in range(1, models + 1)]:
        return None
    for number, name in enumerate(given, 1):
        is_text = isinstance(name, str) and name.isprintable() and name == name.strip()
        if not is_text or not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"a model's name must be a short line of text, not {shown(name)}")
        if re.fullmatch(r"(?i)model\s*\d+", name) and name != f"model {number}":
            raise InputError(f"model {number} cannot be called {name!r}")
    return tuple(map(str, given))
