"""The report as a whole. Its words and its layout are in page.html."""

import base64
import itertools
import re

import jinja2
from markupsafe import Markup

from .. import __version__
from .._base.table import Row, Table, counted, estimate_text, level_text
from .._results import Results, methods_text
from .._simulation.design import describe
from .._simulation.study import length_text, skipped_text
from .._simulation.tasks import own_functions
from ..plot._factors import level_name
from ..plot._style import metric_name
from . import rerun
from .figures import figures
from .findings import Findings, factor_words, point_name

#: A table shows at most this many rows.
_MOST_ROWS = 300


def _data_url(content: bytes, media_type: str) -> str:
    """An address that holds the content itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def template(name: str) -> jinja2.Template:
    """One of this package's pages."""
    # With autoescape, users' text stays text wherever the template puts it.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastrank._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "data_url": _data_url,
        "describe": describe,
        "words": factor_words,
        # A sentence that the template spreads over several lines becomes one line.
        "prose": lambda text: Markup(re.sub(r"[ \n]+", " ", text)),
    }
    return environment.get_template(name)


def page(results: Results, metric: str) -> str:
    """One HTML page with everything in it, comparing the fusers by `metric`."""
    found = Findings(results, metric)
    mean_figures, rank_figures = figures(found)
    record = results.options | results.versions | {"this report's fastrank": __version__}
    return template("page.html").render(
        found=found,
        results=results,
        metric=metric_name(found.means.metric),
        length=length_text(found.means.options, " each" if len(results) > 1 else ""),
        skipped=skipped_text(results.skipped),
        methods=methods_text(results.methods),
        mean_figures=mean_figures,
        rank_figures=rank_figures,
        every_row=Table(itertools.islice(results.rows(), _MOST_ROWS + 1)),
        most_rows=_MOST_ROWS,
        study=rerun.public_study(results),
        own_code=own_functions(found.means.options),
        record=Table(Row(name=name, value=level_text(value)) for name, value in record.items()),
        rerun=rerun,
        estimate=lambda mean, se: estimate_text(mean, se).replace(" ", "\N{NO-BREAK SPACE}"),
        level_name=level_name,
        point_name=point_name,
    )
