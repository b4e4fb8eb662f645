"""Advice in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._base.errors import printable
from .._base.scores import Scores
from .._base.table import Row, Table, counted
from .._rules.fuser import Fuser
from .calibration import HEAVY_TIES, Ranked
from .validation import LEAST_FOR_STACK, SINGLE, STACK, LabelledRows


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


def verdict(data: LabelledRows, candidates: Table, confidence: float) -> Iterator[str]:
    """What to use, what to expect of it, and how that compares with no fusion at all."""
    first, single = candidates[0], next(row for row in candidates if row.candidate == SINGLE)
    gloss = {STACK: ", a stack of learned weights", SINGLE: f", which is {first.uses} alone"}
    usual = "" if first.uses == first.fuser else f", which is the {first.uses}"
    positives, negatives = int(data.labels.sum()), int((~data.labels).sum())
    yield (
        f"Use {first.fuser}{gloss.get(first.candidate, usual)}.\n"
        f"Expect {data.metric} {first.expected:.3f} on new rows ({100 * confidence:g}% interval "
        f"{first.low:.3f} to {first.high:.3f}), judging from "
        f"{counted(positives, 'labelled positive')} and {counted(negatives, 'negative')}."
    )
    if single is first:
        yield "That is the best single model: no fusion is expected to beat it."
    else:
        lead = "is clearly behind" if single.behind_low > 0 else "cannot be told apart from it"
        yield f"The best single model is {single.uses}. Expect {single.expected:.3f}, which {lead}."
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


def notes(
    rivals: Sequence[Row], ranked: Ranked, aucs: Sequence[float], scores: Scores
) -> Iterator[str]:
    """The fixed fusers that may be as good, and anything in the rows that weakens the advice."""
    if rivals:
        yield f"The advice cannot be told apart from {', '.join(row.fuser for row in rivals)}."
    else:
        yield "The advice is clearly ahead of the fixed fusers that it was compared with."
    if (tied := ranked.tied_share) > HEAVY_TIES:
        yield (
            f"Some scores are heavily tied ({tied:.0%} of one model's pairs), which limits what "
            "any fuser can tell apart."
        )
    se_at_chance = np.sqrt(sum(1 / count for count in ranked.counts) / 12)
    if poor := [
        _name(scores, number) for number, auc in enumerate(aucs, 1) if auc < 0.5 - 2 * se_at_chance
    ]:
        yield (
            f"Worse than chance: {', '.join(poor)}. If lower means positive "
            "there, name it in lower= or --lower."
        )
