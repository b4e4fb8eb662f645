"""Advice in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._base.errors import printable
from .._base.scores import Scores
from .._base.table import Row, Table, counted
from .._rules.fuser import Fuser
from ..kernels._arrays import U32s
from .evidence import Evidence
from .fitting import HEAVY_TIES
from .validation import LEAST_FOR_STACK, SINGLE, STACK, single_models


def _name(scores: Scores, number: int | str) -> str:
    """A model that a fuser's `models` holds, as the user knows it."""
    if isinstance(number, str):
        return printable(number)
    return printable(scores.names[number - 1]) if scores.names else f"model {number}"


def described(fuser: Fuser, scores: Scores) -> str:
    """A few words for a table."""
    if fuser._rule.learns:
        return "learned weights"
    if not (models := fuser.parameters["models"]):
        return fuser.label
    names = ", ".join(_name(scores, number) for number in models)
    return names if len(models) == 1 else f"{Fuser(fuser, models=None)} of {names}"


def _rows_text(data: Evidence) -> str:
    negatives = int((data.classes.known & ~data.classes.positive).sum())
    parts = [counted(int(data.seen[0]), "labelled positive")]
    parts += [counted(negatives, "negative")] if negatives else []
    if data.classes.uses_unlabelled:
        parts.append(counted(int(data.others) - negatives, "unlabelled row"))
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def _standing(row: Row) -> str:
    """How a row of the table stands to the advice."""
    if row.behind_low > 0:
        return "is clearly behind"
    if row.behind_high < 0:
        return "is ahead on these rows, though picking it did not pay on rows held out"
    return "cannot be told apart from it" if row.behind >= 0 else "leads by no more than chance"


def verdict(
    data: Evidence, candidates: Table, confidence: float, rows_to_settle: int | None
) -> Iterator[str]:
    """What to use, what to expect of it, and how that compares with no fusion at all."""
    first, single = candidates[0], next(row for row in candidates if row.candidate == SINGLE)
    uses = {STACK: f"{first.fuser}, a stack of learned weights", SINGLE: f"{first.uses} alone"}
    usual = f"the {first.uses}" if Fuser(first.fuser).parameters["models"] else first.fuser
    where = "on new rows"
    if data.scores.weights is not None:
        where = f"among {sum(data.counts):,} rows with {counted(data.counts[0], 'positive')}"
    opening = (
        f"Use {uses.get(first.candidate, usual)}.\n"
        f"Expect {data.metric} {first.expected:.3f} {where} ({100 * confidence:g}% interval "
        f"{first.low:.3f} to {first.high:.3f}), judging from {_rows_text(data)}."
    )
    if rows_to_settle:
        opening += (
            f"\nThese rows cannot settle that: each stands for {data.reach:,.0f} negatives, so "
            f"look-alikes too rare to be among them could fill the top of the list. About "
            f"{rows_to_settle:,} rows of that list would settle it, and they need no labels."
        )
    yield opening
    if single is first:
        yield "That is the best single model: no way to fuse did better on rows held out."
    else:
        own = next(r for r in candidates if (r.candidate, r.fuser) == ("model", single.fuser))
        yield (
            f"The best single model is {own.uses}. Expect {own.expected:.3f}, which "
            f"{_standing(own)}."
        )
    if data.rarer < LEAST_FOR_STACK:
        yield (
            f"Learning weights takes {LEAST_FOR_STACK} labelled rows of each class, so only simple "
            "rules were compared."
        )
    if data.rarer == 1:
        yield "One row leaves none to test on."
    if first.candidate == STACK:
        weights = Fuser(first.fuser).parameters["weights"]
        pairs = (f"{_name(data.scores, at)} {weight:.2f}" for at, weight in enumerate(weights, 1))
        yield f"The weights are {', '.join(pairs)}."
        if min(weights) < 0:
            yield (
                "A negative weight may not carry over to a new kind of positive; "
                "stack(nonnegative=True) has none."
            )
        if data.scores.missing == "absent":
            yield 'A stack cannot leave a score out, so apply it with missing="last".'


def _rivals(rivals: Sequence[Row]) -> str:
    level = [row.uses for row in rivals if row.behind_high >= 0]
    sentences = [f"The advice cannot be told apart from {', '.join(level)}."] if level else []
    if not rivals:
        return "The advice is clearly ahead of the fixed fusers that it was compared with."
    if (top := min(rivals, key=lambda row: row.behind_high)).behind_high >= 0:
        top = min(rivals, key=lambda row: row.behind)
    if top.behind < -5e-4:
        sentences.append(f"With {top.expected:.3f}, {top.uses} {_standing(top)}.")
    return " ".join(sentences)


def _unlabelled(data: Evidence, held_out: U32s) -> Iterator[str]:
    classes = data.classes
    if not classes.uses_unlabelled:
        if data.is_beyond_rows and (~classes.known).sum() > data.others:
            yield "To let the unlabelled rows stand for negatives, state their prevalence."
    elif not classes.hidden:
        yield (
            "The unlabelled rows all count as negatives. If they hide positives, the figures are "
            "too low; state the prevalence to allow for those."
        )
    else:
        others, true = data.curve(held_out).T
        expected = classes.hidden * true / true[-1]
        errors = np.sqrt(expected * (1 + classes.hidden / true[-1]) + 1)
        if ((expected - others) / errors).max() > 4:
            yield (
                f"The list has too few high scores to hide {classes.hidden:,.0f} positives like "
                "the known ones. Its prevalence is lower, or the known positives are the easy ones."
            )


def notes(data: Evidence, rivals: Sequence[Row], held_out: U32s) -> Iterator[str]:
    """The fixed fusers that may be as good, and anything in the rows that weakens the advice."""
    yield _rivals(rivals)
    rankings = [data.ranking(single) for single in single_models(data)]
    ties = [np.bincount(ranking, data.copies) for ranking in rankings]
    size = data.others + data.seen[0]
    if (tied := max(tie @ tie - size for tie in ties) / (size * (size - 1))) > HEAVY_TIES:
        yield (
            f"Some scores are heavily tied ({tied:.0%} of one model's pairs), which limits what "
            "any fuser can tell apart."
        )
    least = 0.5 - 2 * np.sqrt(sum(1 / count for count in data.seen) / 12)
    if poor := [_name(data.scores, n) for n, r in enumerate(rankings, 1) if data.auc(r) < least]:
        yield (
            f"Worse than chance: {', '.join(poor)}. If lower means positive "
            "there, name it in lower= or --lower."
        )
    yield from _unlabelled(data, held_out)
