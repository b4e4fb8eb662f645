"""What a reader needs to run a study again."""

import shlex
import tomllib

from .. import __version__
from .._base.errors import InputError
from .._base.table import Row, Table, level_text
from .._engine.options import checked_options
from .._simulation.study import until_text
from .._store.results_file import Results
from .markup import Markup, data_url, folded, joined, table, tag

_STUDY = "study.toml"
#: A longer study file is only offered for saving.
_MOST_SHOWN = 20_000


def file_argument(results: Results) -> str:
    """The results file's name, in a form that no command takes for a flag."""
    name = results.path.name
    return f"./{name}" if name.startswith("-") else name


def command(*arguments: str) -> Markup:
    """A fastrank command, quoted for a POSIX shell."""
    return tag("pre", tag("code", shlex.join(["fastrank", *arguments])))


def _changed(results: Results) -> dict[str, object]:
    """The options that were run with and that the study file does not give."""
    recorded = results.options
    try:
        table = {key.strip().lower(): v for key, v in tomllib.loads(results.study_text).items()}
        written = checked_options(**{k: table[k] for k in recorded if k in table}).stored()
    except (InputError, tomllib.TOMLDecodeError):  # It names a fuser that is the user's own code.
        return recorded
    watched = [goal for goal in recorded["until"] or () if goal in recorded["metrics"]]
    written["metrics"] = list(dict.fromkeys(written["metrics"] + watched))  # `until` adds them.
    return {name: value for name, value in recorded.items() if value != written[name]}


def _instructions(results: Results) -> Markup:
    changed, name = _changed(results), results.path.name
    own_code = [
        label for label in (*results.fusers, *results.metrics) if label.startswith("custom(")
    ]
    options = results.options
    flagged = {"seed", "replicates", "method"} | {
        name for name in ("until", "common") if options[name]
    }
    if changed.keys() <= flagged and not own_code:
        flags = ["--seed", str(results.seed), "--replicates", str(results.replicates)]
        if "until" in changed:
            flags += "--until", until_text(tuple(options["until"].items()))
        if changed.keys() & {"until", "method"}:
            flags += "--method", options["method"]
        flags += ["--common"] * ("common" in changed)
        return command("run", _STUDY, "-o", file_argument(results), *flags)
    if own_code:
        return tag(
            "p",
            f"The columns {', '.join(own_code)} are Python functions, which a results file does "
            "not hold. Build the study in Python with those functions and the options below.",
        )
    if "until" in changed:  # It would change their defaults.
        changed |= {name: options[name] for name in ("replicates", "method")}
    lines = "".join(f"    {key}={value!r},\n" for key, value in changed.items())
    code = (
        f"import fastrank as fr\n\nstudy = fr.Study.read({_STUDY!r}).replace(\n{lines})\n"
        f"fr.run(study, {name!r})"
    )
    return tag("pre", tag("code", code))


def rerun(results: Results) -> Markup:
    """The study file, the command, and the versions that made the results."""
    text = results.study_text
    link = tag("a", _STUDY, href=data_url("application/toml", text.encode()), download=_STUDY)
    record = results.options | results.versions | {"this report's fastrank": __version__}
    rows = Table(Row(name=name, value=level_text(value)) for name, value in record.items())
    return joined(
        tag("p", "Save ", link, " and run this. Beside an unfinished results file, it resumes."),
        _instructions(results),
        folded("The study file", tag("pre", tag("code", text))) if len(text) <= _MOST_SHOWN else "",
        folded("Options and versions", table(rows)),
    )
