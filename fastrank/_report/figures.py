"""A report's figures, as SVG images with their captions."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes

from .._analysis.estimates import critical_t
from .._analysis.result import Result
from .._model.scenario import models_of
from ..plot._files import any_glyphs
from ..plot._fusers import baseline, draw_comparison, draw_differences
from ..plot._intervals import draw_intervals
from ..plot._map import draw_map
from ..plot._pseudo import kept_rates, pseudo_roc, usual_rankers
from ..plot._ranks import rank_distribution
from ..plot._style import new_axes
from .findings import FEW_POINTS, Findings, factor_words, point_name

#: Small enough for the words to be read on a phone.
_SIZE = 5.0, 3.9
_MOST_MODELS = 12
#: One figure of ranks shows at most so many models, and so many fusers.
_RANKED_MODELS, _RANKED_FUSERS = 4, 8
#: The browser sets the words, in fonts that have every script. The salt makes the ids repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "fastrank"}

Captioned = Iterator[tuple[Axes, str]]


def _gains(found: Findings, factor: str) -> tuple[Axes, str]:
    best = "highest" if found.means.direction > 0 else "lowest"
    caption = (
        f"Each fuser's difference from {baseline(found.means)} by {factor_words(factor)}, averaged "
        f"over any other factors, with 95% intervals. The {best} is the best."
    )
    if found.means.is_scattered(factor):
        caption += " Faint dots are single points, and lines join the means of their bands."
    return draw_differences(found.means, None, factor, new_axes(*_SIZE), "above"), caption


def _comparisons(found: Findings) -> Captioned:
    means, factors = found.means, found.factors
    if not found.has_rivals or not factors:
        return
    yield _gains(found, factors[0])
    base, best = baseline(means), found.overall
    rival = best.runner_up if best.winner == base else best.winner
    ax = draw_comparison(means, rival, base, factors[0], new_axes(*_SIZE))
    yield ax, f"{rival} against {base}, with a mark for each design point."
    for x, y in found.maps:
        caption = f"The best fuser by {factor_words(x)} and {factor_words(y)}. "
        if means.is_scattered(x) and means.is_scattered(y):
            caption += "Each mark is a design point."
        else:
            caption += "Any number is its lead over the next."
        yield draw_map(means, x, y, new_axes(*_SIZE), "above"), caption
    yield from (_gains(found, factor) for factor in factors[1:])


def _means(found: Findings, result: Result) -> Axes:
    t = critical_t(result.freedom)
    rows = [
        {"fuser": r.ranker, "expected": r.mean, "low": r.mean - t * r.se, "high": r.mean + t * r.se}
        for r in found.means_of(result)
    ]
    del rows[_MOST_MODELS : result.scenario.models]
    ax = new_axes(_SIZE[0], max(_SIZE[1], 1 + 0.22 * len(rows)))
    return draw_intervals(found.means.metric, rows, ("mean", "95% interval"), ax)


def _points(found: Findings) -> Captioned:
    if found.begun <= FEW_POINTS and not found.factors:
        for point, result in found.examples.items():
            if len(result.rankers) > 1:
                caption = f"Up to {_MOST_MODELS} models, and any fusers, at point"
                yield _means(found, result), f"{caption} {point_name(point, result)}."
    for point, result in itertools.islice(found.examples.items(), 1):
        if len(kept_rates(result.metrics)) > 1:
            caption = f"Pseudo-ROC curves of the tpr@ metrics at point {point_name(point, result)}."
            yield pseudo_roc(result, curves=0, ax=new_axes(*_SIZE)), caption


def _ranks(found: Findings) -> Captioned:
    """The first and the last point's rank distributions, and then the points' side by side."""
    examples = {
        point: result
        for point, result in found.examples.items()
        if result._has_counts or all(model.solvable for model in models_of(result.scenario))
    }
    for point in dict.fromkeys([*examples][:1] + [*examples][-1:]):
        result = examples[point]
        fusers = result.fusers[:_RANKED_FUSERS] if result._options.fused_counts else ()
        models = usual_rankers(result, 1 if len(fusers) > 4 else _RANKED_MODELS)[
            len(result.fusers) :
        ]
        asked: dict[str, Any] = {"ranker": [*fusers, *models], "log": True}
        where = f"at point {point_name(point, result)}."
        yield (
            rank_distribution(result, **asked, ax=new_axes(*_SIZE)),
            f"The positives' ranks {where}",
        )
        ax = rank_distribution(result, **asked, cumulative=True, ax=new_axes(*_SIZE))
        yield ax, f"Recall against rank {where}"
    # Points that agree in their sizes and their first model would give one curve.
    distinct = {
        (r.scenario.positives, r.scenario.negatives, models_of(r.scenario)[0]): point
        for point, r in examples.items()
    }
    if len(points := sorted(distinct.values())) > 1:
        ax = rank_distribution([examples[point] for point in points], log=True, ax=new_axes(*_SIZE))
        yield ax, f"The first model's ranks of the positives at points {str(points)[1:-1]}."


def as_images(drawn: Captioned) -> list[tuple[bytes, str]]:
    """Draw some figures as SVG. They ignore the user's Matplotlib settings."""
    images, unsigned = [], dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.style.context(["default", _SETTINGS]), any_glyphs():
        for ax, caption in drawn:
            svg = io.BytesIO()
            ax.figure.figure.savefig(svg, format="svg", dpi=200, metadata=unsigned)
            images.append((svg.getvalue(), caption))
    return images


def figures(found: Findings) -> tuple[list[tuple[bytes, str]], ...]:
    """The figures of means, and those of ranks."""
    return as_images(itertools.chain(_comparisons(found), _points(found))), as_images(_ranks(found))
