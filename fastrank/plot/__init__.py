"""Figures. Each function draws on a Matplotlib `ax`, or on a new figure, and returns the axes."""

from .._base.errors import require as _require

_require("matplotlib", "analysis")

from ._budget import budget_curve  # noqa: E402
from ._forecast import forecast  # noqa: E402
from ._fusers import compare, differences  # noqa: E402
from ._map import winner_map  # noqa: E402
from ._power import power_curve  # noqa: E402
from ._pseudo import pseudo_roc  # noqa: E402
from ._ranks import rank_distribution  # noqa: E402
from ._roc import decision_roc, roc  # noqa: E402

__all__ = [
    "budget_curve",
    "compare",
    "decision_roc",
    "differences",
    "forecast",
    "power_curve",
    "pseudo_roc",
    "rank_distribution",
    "roc",
    "winner_map",
]
