"""What a reader needs to run a study again."""

import shlex
import tomllib
from typing import Any

import tomli_w

from .._base.errors import InputError
from .._engine.options import checked_options
from .._results import Results
from .._simulation.study import until_text

STUDY_FILE = "study.toml"
#: The keys of a study file that hold a user's scores, or the ROC curves that were made from them.
_PRIVATE_KEYS = "rows", "scores", "segments"


def _without_scores(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_scores, value))
    if not isinstance(value, dict):
        return value
    table = {}
    for key, item in value.items():
        if key.strip().lower() not in _PRIVATE_KEYS:
            table[key] = item if key.strip().lower() == "levels" else _without_scores(item)
        elif key.strip().lower() != "rows":
            table["scores"] = "left out"
    return table


def public_study(results: Results) -> str:
    """The study file without any observed scores, since reports get passed around."""
    table = tomllib.loads(results.study_text)
    public = _without_scores(table)
    return results.study_text if public == table else tomli_w.dumps(public)


def command(name: str, results: Results, *flags: str) -> str:
    """A fastrank command about a results file, quoted for a POSIX shell."""
    file = results.path.name
    file = f"./{file}" if file.startswith("-") else file  # No command must take it for a flag.
    files = (STUDY_FILE, "-o", file) if name == "run" else (file,)
    return shlex.join(["fastrank", name, *files, *flags])


def _changed(results: Results) -> dict[str, Any]:
    """The options that were run with and that the study file does not give."""
    recorded = results.options
    table = {key.strip().lower(): v for key, v in tomllib.loads(results.study_text).items()}
    try:
        options = checked_options(**{key: table[key] for key in recorded if key in table})
    except InputError:  # It names a fuser that is the user's own code.
        return recorded
    written = options.stored()
    usual = options.for_scenario(results._stored.catalogue.scenario(0)).stored()
    watched = [goal for goal in recorded["until"] or () if goal in recorded["metrics"]]
    written["metrics"] = list(dict.fromkeys(written["metrics"] + watched))  # `until` adds them.
    changed = {n: value for n, value in recorded.items() if value not in (written[n], usual[n])}
    if "until" in changed:  # It would change the defaults of these.
        changed |= {name: recorded[name] for name in ("replicates", "method")}
    return changed


def instructions(results: Results) -> str:
    """The command that repeats a run or, if flags cannot say all that was changed, a program."""
    changed, options = _changed(results), results.options
    flags = {"seed": str(results.seed), "replicates": str(results.replicates)}
    if changed.get("until"):
        flags["until"] = until_text(tuple(options["until"].items()))
    if changed.get("method"):
        flags["method"] = options["method"]
    if changed.keys() <= {*flags, "method", "common"} and changed.get("common", True):
        words = [word for name, value in flags.items() for word in (f"--{name}", value)]
        return command("run", results, *words, *(["--common"] if "common" in changed else []))
    lines = "".join(f"    {key}={value!r},\n" for key, value in changed.items())
    return (
        f"import fastrank as fr\n\nstudy = fr.Study.read({STUDY_FILE!r}).replace(\n{lines})\n"
        f"fr.run(study, {results.path.name!r})"
    )
