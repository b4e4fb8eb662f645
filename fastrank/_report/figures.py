"""A report's figures, as SVG images inside the page."""

import io
import itertools
from collections.abc import Iterator

import matplotlib.style
from matplotlib.axes import Axes

from .._analysis.estimates import reach
from .._analysis.result import Result
from ..plot._files import any_glyphs
from ..plot._fusers import baseline, draw_comparison, draw_differences
from ..plot._intervals import draw_intervals
from ..plot._map import draw_map
from ..plot._pseudo import kept_rates, pseudo_roc
from ..plot._ranks import rank_distribution
from ..plot._style import metric_name, new_axes
from .findings import FEW_POINTS, Findings, factor_words, point_name
from .markup import Markup, data_url, tag

#: Small enough for the words to be read on a phone.
_SIZE = 5.0, 3.9
_MOST_MAPS = 4
_MOST_MODELS = 12
#: Beyond this many observations the exact curve would take most of a report's time.
_MOST_EXACT = 20_000
#: The browser sets the words, in fonts that have every script. The salt makes the ids repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "fastrank"}

Captioned = Iterator[tuple[Axes, str]]


def _contests(found: Findings) -> Captioned:
    means, factors = found.means, found.factors
    if not found.contested or not factors:
        return

    def gains(factor: str) -> tuple[Axes, str]:
        return draw_differences(means, found.scattered, None, factor, new_axes(*_SIZE), "above"), (
            f"Each fuser's gain over {baseline(means)} by {factor_words(factor)}, averaged over "
            "any other factors, with 95% intervals. The highest is the best."
            + " Faint dots are single points, and lines join the means of their bands."
            * (factor in found.scattered)
        )

    yield gains(factors[0])
    (best,) = means.winners([])
    base = baseline(means)
    rival = best["runner_up"] if best["winner"] == base else best["winner"]
    yield (
        draw_comparison(means, rival, base, factors[0], new_axes(*_SIZE)),
        f"{rival} against {base}, with a mark for each design point.",
    )
    for x, y in itertools.islice(itertools.combinations(factors, 2), _MOST_MAPS):
        yield (
            draw_map(means, found.scattered, x, y, new_axes(*_SIZE), "above"),
            f"The best fuser by {factor_words(x)} and {factor_words(y)}. "
            + (
                "Each mark is a design point."
                if {x, y} <= {*found.scattered}
                else "Any number is its lead over the next."
            ),
        )
    yield from map(gains, factors[1:])


def _means(result: Result, metric: str) -> Axes:
    rows = [
        {"fuser": row["ranker"], "expected": row["mean"]}
        | {"low": row["mean"] - reach(result.freedom) * row["se"]}
        | {"high": row["mean"] + reach(result.freedom) * row["se"]}
        for row in result.summary()
        if row["metric"] == metric and not row["versus"]
    ]
    del rows[_MOST_MODELS : result.scenario.models]
    ax = new_axes(_SIZE[0], max(_SIZE[1], 1 + 0.22 * len(rows)))
    return draw_intervals(metric_name(metric), rows, ("mean", "95% interval"), ax)


def _points(found: Findings) -> Captioned:
    examples = found.examples
    if found.begun <= FEW_POINTS and (found.begun == 1 or not found.factors):
        for point, result in examples.items():
            if result.fusers or result.scenario.models > 1:
                some = f" (the first {_MOST_MODELS})" * (result.scenario.models > _MOST_MODELS)
                beside = " beside the fusers" * bool(result.fusers)
                caption = f"The models{some}{beside}. {point_name(point, result)}."
                yield _means(result, found.means.metric), caption
    point, result = next(iter(examples.items()))
    if len(kept_rates(result.metrics)) > 1:
        caption = f"Pseudo-ROC curves through the tpr@ metrics. {point_name(point, result)}."
        yield pseudo_roc(result, curves=0, ax=new_axes(*_SIZE)), caption
    if result._bins != "none" and (found.begun <= FEW_POINTS or not found.contested):
        results = list(examples.values())
        exact = max(result.scenario.observations for result in results) <= _MOST_EXACT
        some = f", at points {', '.join(map(str, examples))}" * (len(examples) < found.begun)
        log_bins = str(result._bins).startswith("log")
        for log in [True] if log_bins else [False] if found.contested else [False, True]:
            ax = rank_distribution(results, exact=exact, log=log, ax=new_axes(*_SIZE))
            scale = ", on a logarithmic axis" * log
            yield ax, f"Where the first model ranks the positives{some}{scale}."


def _figure(ax: Axes, caption: str) -> Markup:
    svg = io.BytesIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    ax.figure.figure.savefig(svg, format="svg", dpi=200, metadata=unsigned)
    image = tag("img", src=data_url("image/svg+xml", svg.getvalue()), alt=caption)
    return tag("figure", image, tag("figcaption", caption))


def figures(found: Findings) -> list[Markup]:
    """The figures that suit this study. They do not depend on the reader's Matplotlib settings."""
    if not found.examples:
        return []
    with matplotlib.style.context(["default", _SETTINGS]), any_glyphs():
        return list(itertools.starmap(_figure, itertools.chain(_contests(found), _points(found))))
