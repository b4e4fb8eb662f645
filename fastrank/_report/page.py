"""The report as a whole."""

from .._base.table import counted
from .._simulation.study import length_text
from .._store.results_file import Results
from .answer import answer
from .figures import figures
from .findings import Findings, findings
from .markup import Markup, joined, note, tag
from .rerun import rerun
from .tables import tables

#: The page runs no script and fetches nothing, and tells the browser to allow neither.
_HEAD = Markup("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff;
  max-width: 68rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; line-height: 1.2; margin: 0; }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .8rem; border-bottom: 1px solid #d5dae0; }
a { color: #0064a0; }
ul { padding-left: 1.3rem; }
.lead { font-size: 1.2rem; }
.note, figcaption { color: #555d66; font-size: .875rem; }
.unfinished { background: #fff4dc; border-left: 4px solid #e69f00; padding: .6rem .9rem; }
.figures { display: grid; gap: 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
figure { margin: 0; break-inside: avoid; }
img { display: block; width: 100%; max-width: 36rem; }
details { margin: .4rem 0; }
summary { cursor: pointer; }
.table { overflow: auto; margin: .5rem 0; width: fit-content; max-width: 100%; }
.long { max-height: 30rem; }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .55rem; text-align: right; white-space: nowrap; }
th { position: sticky; top: 0; white-space: normal; overflow-wrap: normal; background: #e9edf1; }
tbody tr:nth-child(even) { background: #f6f8fa; }
pre { background: #f6f8fa; padding: .7rem .9rem; white-space: pre-wrap; font-size: .875rem; }
@media print { .long { max-height: none; } }
</style>""")


def _capped(found: Findings) -> str:
    if not (count := sum(row["capped"] for row in found.precision)):
        return ""
    warning = (
        f"{counted(count, 'design point')} reached the cap on replicates short of the precision "
        "that was asked for. The tables list each point's."
    )
    return tag("p", warning, class_="unfinished")


def _heading(found: Findings) -> Markup:
    results = found.results
    facts = (
        f"A fastrank study of {counted(len(results), 'design point')}, "
        f"{length_text(found.means.options, ' each' * (len(results) > 1))}, "
        f"with seed {results.seed}."
    )
    warning = (
        f"Unfinished: {int(found.progress * 1000) / 10}% of the replicates are done, and "
        f"{found.begun:,} of {counted(len(results), 'design point')} have begun. Averages cover "
        "only those, so they may lean towards the first levels."
    )
    unfinished = tag("p", warning, class_="unfinished") if found.progress < 1 else ""
    return tag("header", tag("h1", results.path.name), note(facts), unfinished, _capped(found))


def page(results: Results, metric: str) -> str:
    """One HTML page with everything in it, comparing the fusers by `metric`."""
    found = findings(results, metric)
    images = figures(found)
    sections = {
        "The answer": answer(found),
        "Figures": tag("div", *images, class_="figures") if images else "",
        "Tables": joined(*tables(found)),
        "Run it again": rerun(results),
    }
    parts = (tag("section", tag("h2", title), body) for title, body in sections.items() if body)
    head = tag("head", _HEAD, tag("title", f"{results.path.name}: fastrank report"))
    body = tag("body", _heading(found), tag("main", *parts))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
