"""A study: design points and the options that they share, from Python or a TOML file."""

import copy
import dataclasses
import functools
import itertools
import os
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w

from .._base.checks import checked_integer, keyed, listed, real
from .._base.errors import InputError
from .._base.limits import MAX_POINTS, MAX_STUDY_BYTES
from .._base.table import counted
from .._engine.options import Options, Until, check_suits, checked_options
from .._model.rows import Rows
from .._model.scenario import Scenario, definition
from .catalogue import Point
from .design import checked_design, describe, design_catalogue, plain, single_point

_OPTIONS = tuple(field.name for field in dataclasses.fields(Options))
_SHIPPED = resources.files("fastrank._data") / "studies"


class Study:
    """Many scenarios to simulate with the same options.

    Parameters
    ----------
    scenarios : iterable of Scenario or dict
        Single scenarios, or tables like a study file's `[[scenario]]`. They follow the design's
        points, and whatever differs between them is a factor.
    design : dict, optional
        A table like a study file's `[design]`. Each list holds a factor's levels, and `points`
        Sobol points fill any ranges, such as `{"low": 0.6, "high": 0.99}`.
    **options
        Any option of `simulate` that shapes results.

    Examples
    --------
    >>> design = {"observations": 1000, "positives": [20, 500], "auc": [0.8, 0.9], "models": 4}
    >>> study = Study(design=design, replicates=30, seed=1)
    >>> len(study), study.points[1].factors
    (4, {'positives': 20, 'auc': 0.9})
    """

    def __init__(
        self,
        scenarios: Iterable[Scenario | Mapping[str, Any]] = (),
        *,
        design: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._set_options(keyed("study", options, _OPTIONS))
        if isinstance(scenarios, Mapping):
            raise InputError("pass a grid as design={...}, or single scenarios in a list")
        entries = listed(scenarios)
        checked_integer("the number of design points", len(entries), 0, MAX_POINTS)
        if design is None and not entries:
            raise InputError("the study has no design and no scenario")
        self._design = None if design is None else checked_design(design, self.seed)
        self._singles = [single_point(entry, number) for number, entry in enumerate(entries, 1)]
        self._catalogue = design_catalogue(self._design, self._singles)
        self._text: str | None = None
        self._source: Path | None = None
        self._published: dict[str, dict[str, float]] = {}
        self._check()

    def _set_options(self, given: dict[str, Any]) -> None:
        self._options = checked_options(**given)
        #: Unless the user has given them, the replicates follow `until`.
        self._replicates_given = given.get("replicates") is not None

    def _check(self) -> None:
        catalogue = self._catalogue
        for index, scenario in enumerate(catalogue.built):
            try:
                check_suits(self._options.for_scenario(scenario), scenario)
            except InputError as error:
                point = int((catalogue.of_point == index).argmax())
                where = describe(catalogue.factors[point]) or f"design point {point + 1}"
                raise InputError(f"{error} (at {where})") from None

    @classmethod
    def read(cls, source: str | os.PathLike[str]) -> "Study":
        """Read a study file, or a shipped study by its name.

        Parameters
        ----------
        source : str or path
            A TOML file, or a name such as `"paper"`.

        Returns
        -------
        Study

        Examples
        --------
        >>> len(Study.read("paper"))
        256
        """
        text = _read_text(source)
        try:
            table = keyed(
                "study", tomllib.loads(text), (*_OPTIONS, "design", "scenario", "published", "rows")
            )
            published, scenarios = table.pop("published", {}), listed(table.pop("scenario", ()))
            _check_placement([table.get("design"), *scenarios])
            _name_rows(table.pop("rows", {}), [table.get("design"), *scenarios])
            study = cls(scenarios, **table)
            study._published = _checked_published(published, study)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{source} is not valid TOML: {error}") from None
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        study._text = text
        study._source = Path(source).resolve() if os.path.isfile(source) else None
        return study

    def replace(self, **options: Any) -> "Study":
        """The same points with some options changed.

        A first `until` drops the study's `replicates`, which were a count and not a cap.

        Parameters
        ----------
        **options
            Any option of `simulate` that shapes results.

        Returns
        -------
        Study

        Examples
        --------
        >>> Study.read("paper").replace(replicates=100).replicates
        100
        """
        study, changes = copy.copy(self), keyed("study", options, _OPTIONS)
        vars(study).pop("_written", None)
        kept = {name: getattr(self._options, name) for name in _OPTIONS}
        gains_until = changes.get("until") is not None and not self._options.until
        if gains_until or not self._replicates_given:
            kept["replicates"] = None
        study._set_options(kept | changes)
        study._check()
        return study

    @functools.cached_property
    def points(self) -> tuple[Point, ...]:
        """The design points in order, each with its `scenario` and `factors`."""
        catalogue = self._catalogue
        pairs = zip(catalogue.of_point.tolist(), copy.deepcopy(catalogue.factors), strict=True)
        return tuple(Point(catalogue.scenario(index), levels) for index, levels in pairs)

    @property
    def skipped(self) -> int:
        """How many cells of the design are impossible, such as those that have no positives."""
        return self._catalogue.skipped

    @property
    def replicates(self) -> int:
        """The replicates of each point; with `until`, the most."""
        return self._options.replicates

    @property
    def fusers(self) -> tuple[str, ...]:
        """The fusers' labels."""
        return tuple(fuser.label for fuser in self._options.fusers)

    @property
    def seed(self) -> int | None:
        """The seed, if the study has one."""
        return self._options.seed

    @property
    def text(self) -> str:
        """The study file as it was read, or one that describes a study built in Python."""
        return self._text or self._written

    @functools.cached_property
    def _written(self) -> str:
        stored = self._options.stored()
        if not self._replicates_given:
            del stored["replicates"]
        options = {name: value for name, value in stored.items() if value is not None}
        singles = [
            definition(scenario, rows=False) | ({"levels": factors} if factors else {})
            for scenario, factors in self._singles
        ]
        design, names = dict(self._design or {}), dict[Rows, str]()
        for table in (design, *singles):
            if "scores" in table:
                sets = [r if isinstance(r, Rows) else Rows(r) for r in listed(table["scores"])]
                found = [names.setdefault(each, f"set{len(names) + 1}") for each in sets]
                table["scores"] = found if isinstance(table["scores"], list) else found[0]
        if any(isinstance(item, dict) for value in design.values() for item in listed(value)[:1]):
            design["order"] = list(design)  # TOML puts tables after the other keys.
        rows = {name: scores.table() for scores, name in names.items()}
        tables = {"design": design, "scenario": plain(singles), "rows": rows}
        return tomli_w.dumps(options | {name: table for name, table in tables.items() if table})

    def __len__(self) -> int:
        return len(self._catalogue.of_point)

    def __repr__(self) -> str:
        points = counted(len(self), "point") + skipped_text(self.skipped)
        return f"<Study of {points}, {length_text(self._options)}, fusers {list(self.fusers)}>"


def skipped_text(skipped: int) -> str:
    """What follows the number of a design's points, if some of its cells were skipped."""
    return f", {counted(skipped, 'impossible cell')} skipped" if skipped else ""


def until_text(until: Until) -> str:
    """Goals as `--until` takes them."""
    text = ",".join(f"{goal}={value}" for goal, value in until)
    return text.removeprefix("auc=") if len(until) == 1 else text


def length_text(options: Options, each: str = "") -> str:
    """How long each point is run."""
    count = counted(options.replicates, "replicate") + each
    return f"until {until_text(options.until)} with at most {count}" if options.until else count


def shipped_studies() -> list[str]:
    """The names that `Study.read` knows."""
    return sorted(entry.name.removesuffix(".toml") for entry in _SHIPPED.iterdir())


def _read_text(source: str | os.PathLike[str]) -> str:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"a study is a Study, a path or a shipped name, not {type(source).__name__}"
        )
    path = Path(source)
    if not path.is_file() and source in shipped_studies():
        return (_SHIPPED / f"{source}.toml").read_text("utf-8")
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_STUDY_BYTES + 1)
    except FileNotFoundError:
        names = ", ".join(shipped_studies())
        raise InputError(
            f"there is no study file {path}; the shipped studies are {names}"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the study file as UTF-8") from None
    checked_integer(f"the length of {path}", len(text), 0, MAX_STUDY_BYTES)
    return text


def _check_placement(tables: list[Any]) -> None:
    """TOML gives a line at the end of a file to the last table, which is easy to forget."""
    for table in tables:
        for key in table if isinstance(table, dict) else ():
            if key.lower() in _OPTIONS:
                raise InputError(f"{key} is for the whole study; move it to the top of the file")


def _name_rows(named: Any, tables: list[Any]) -> None:
    """Put the scores of `[rows.NAME]` where a table says `scores = "NAME"`."""
    if not isinstance(named, dict):
        raise InputError("rows must hold named tables of scores, such as [rows.trial]")
    rows = {name: Rows(scores) for name, scores in named.items()}

    def found(value: Any) -> Any:
        if isinstance(value, str) and value not in rows:
            raise InputError(f"scores names {value!r}, but there is no [rows.{value}]")
        return rows[value] if isinstance(value, str) else value

    for table in tables:
        for key, value in table.items() if isinstance(table, dict) else ():
            if key.lower() == "scores":
                table[key] = list(map(found, value)) if isinstance(value, list) else found(value)


def _checked_published(table: Any, study: Study) -> dict[str, dict[str, float]]:
    if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
        raise InputError('[published] needs lines like "min - avg" = { models = -0.46 }')
    pairs = {f"{a} - {b}" for a, b in itertools.permutations(study.fusers, 2)}
    factors = list(dict.fromkeys(name for levels in study._catalogue.factors for name in levels))
    for pair, row in table.items():
        if pair not in pairs:
            raise InputError(f'[published] names {pair!r}; write two of the fusers as "min - avg"')
        for factor in row:
            if factor.partition("=")[0] not in factors:
                raise InputError(f"[published] names {factor!r}, but the factors are {factors}")
    return {
        pair: {factor: real("a published correlation", value) for factor, value in row.items()}
        for pair, row in table.items()
    }


def checked_study(study: Study | str | os.PathLike[str]) -> Study:
    """Accept a Study, a path or a shipped name."""
    return study if isinstance(study, Study) else Study.read(study)
