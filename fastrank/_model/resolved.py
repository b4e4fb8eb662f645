"""Each model as one description, which is all that the engine and `exact` know of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import nearest_count
from ..kernels._arrays import F64s
from ..kernels._pass.models import RESAMPLED
from .curves import ORDINARY, Curve, Smooth
from .subtypes import Subtype

#: Some groups of observations: each one's share of its class, and its curve.
Groups = tuple[tuple[float, Any], ...]


class ResolvedModel(NamedTuple):
    """All that decides how one model ranks the two classes."""

    positives: Groups  # each subtype, of which there may be only one
    look_alikes: Groups = ()  # The rest of the negatives are ordinary.
    cuts: tuple[float, ...] = ()  # the ordinary negatives' rates between its grades
    top: float | None = None

    @property
    def curve(self) -> Curve:
        """The first subtype's curve, which says how the model turns keys into scores."""
        first: Curve = self.positives[0][1]
        return first

    @property
    def curves(self) -> list[Curve]:
        """Every group's, but the ordinary negatives'."""
        return [curve for _, curve in self.positives + self.look_alikes]

    @property
    def negatives(self) -> Groups:
        """Each kind of negative, with the ordinary one first."""
        return (1 - math.fsum(share for share, _ in self.look_alikes), ORDINARY), *self.look_alikes

    @property
    def solvable(self) -> bool:
        """Whether its rank distributions are known exactly: it ties in one way at most."""
        return sum(map(bool, (self.cuts, self.top, self.curve.keys == RESAMPLED))) < 2

    def listed(self, size: int) -> int:
        """How many of `size` observations it ranks."""
        return max(nearest_count(self.top, size), 1) if self.top else size

    def rates(self, x: F64s) -> tuple[F64s, F64s]:
        """The shares of all positives and of all negatives above some normals of a smooth model."""
        from scipy.special import ndtr

        tpr, fpr = (
            np.asarray(sum(share * ndtr(-curve.latent(x)) for share, curve in groups)).clip(max=1)
            for groups in (self.positives, self.negatives)
        )
        return tpr, fpr

    def rates_at_cuts(self) -> tuple[F64s, F64s]:
        """The shares of all positives and of all negatives above each cut."""
        from scipy.special import ndtri

        cuts = np.array(self.cuts)
        if not isinstance(self.curve, Smooth):
            return self.curve.tpr(cuts), cuts
        tpr, fpr = self.rates(-ndtri(cuts))
        return tpr, fpr if self.look_alikes else cuts


def positive_groups(own: Smooth, model: int, exceptions: Sequence[Any]) -> Groups:
    """A described model's groups of positives: the ordinary ones, and then any others."""
    others = [
        (kind.share, own.with_auc(kind.auc[model]))
        if isinstance(kind, Subtype)
        else (kind.share, ORDINARY if model + 1 in kind.missed_by else own)
        for kind in exceptions
    ]
    return (1 - math.fsum(share for share, _ in others), own), *others


def look_alike_groups(imitated: Groups, model: int, kinds: Sequence[Any]) -> Groups:
    """A model's groups of look-alikes. One that fools models imitates each of some groups."""
    groups = []
    for kind in kinds:
        if isinstance(kind, Subtype):
            auc, own = kind.auc[model], imitated[0][1]
            groups.append((kind.share, ORDINARY if auc == 0.5 else own.with_auc(auc)))
        else:
            for share, curve in imitated:
                groups.append((kind.share * share, curve if model + 1 in kind.fools else ORDINARY))
    return tuple(groups)
