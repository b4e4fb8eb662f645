"""Ensembles trained on data, as scikit-learn estimators, and the experiments that test them."""

from .._base.errors import require

require("sklearn", "learn")

from ._fusion import FusionClassifier  # noqa: E402
from ._individuals import leave_one_group_out, vote_by_group  # noqa: E402
from ._ladder import compare_merges  # noqa: E402
from ._polynomial import PolynomialNetworkClassifier  # noqa: E402
from ._rank_fusion import RankFusion  # noqa: E402
from ._reshuffling import compare_fusers  # noqa: E402
from ._subspace import SubspaceEnsemble  # noqa: E402
from ._tree import LookaheadTreeClassifier  # noqa: E402

__all__ = [
    "FusionClassifier",
    "LookaheadTreeClassifier",
    "PolynomialNetworkClassifier",
    "RankFusion",
    "SubspaceEnsemble",
    "compare_fusers",
    "compare_merges",
    "leave_one_group_out",
    "vote_by_group",
]
