"""Judge `advise` on real ensembles: calibrate on half the rows, and score on the other half.

python -m bench.advice DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from tqdm import tqdm

import fastrank as fr
from fastrank._advice.advise import CANDIDATES
from fastrank._advice.calibration import ranked
from fastrank._advice.evidence import Question
from fastrank._advice.forecast import forecast
from fastrank._rules.fuser import checked_fusers

from .detectors import Ensemble, ensembles
from .timing import table

EACH, SEED = 30, 2007
#: The labelled rows of each class, at most, in the test of average precision.
FEW_ROWS = 100
POLICIES = {
    "advice": "`advise`",
    "untold": "`advise`, not told the balance",
    "hindsight": "Best on the calibration half",
    "minavg": "Always `minavg`",
    "avg": "Always `avg`",
    "rrf": "Always `rrf`",
}


def trial(ensemble: Ensemble, positives: int | None, rng: np.random.Generator) -> dict[str, float]:
    """The AUC that each policy loses on the second half, and how honest the advice was."""
    labels, scores = ensemble.labels, ensemble.scores
    half = len(labels) // 2
    truth = {f: fr.auc(labels[half:], fr.fuse(scores[half:], f)) for f in CANDIDATES}
    kept = np.r_[
        rng.permutation(np.flatnonzero(labels[:half]))[:positives], np.flatnonzero(~labels[:half])
    ]
    rows = labels[kept], scores[kept]
    advice = untold = fr.advise(*rows, seed=1)
    if positives:
        advice = fr.advise(*rows, prevalence=labels[:half].mean(), observations=half, seed=1)
    observed = np.array([advice.observed[f] for f in CANDIDATES])
    choices = {"advice": [advice.best], "untold": [untold.best]}
    choices["hindsight"] = [f for f in CANDIDATES if advice.observed[f] == observed.max()]
    found = {
        p: max(truth.values()) - np.mean([truth[f] for f in choices.get(p, [p])]) for p in POLICIES
    }
    simulated = fr.simulate(fr.Scenario.fit(*rows), 200, fusers=CANDIDATES, seed=1).fused_auc.mean(
        0
    )
    return found | {
        "expected": np.mean([abs(row.expected - row.observed) for row in untold.table]),
        "simulated": np.abs(simulated - observed).mean(),
        "covered": np.mean([row.low <= truth[row.fuser] <= row.high for row in advice.table]),
        "contended": max(truth[f] for f in advice.contenders) == max(truth.values()),
        "clear": advice.clear,
    }


def top_trial(ensemble: Ensemble) -> dict[str, float]:
    """Average precision on the second half, foretold from few of the first half's negatives."""
    labels, scores = ensemble.labels, ensemble.scores
    half = len(labels) // 2
    kept = np.concatenate([np.flatnonzero(labels[:half] == c)[:FEW_ROWS] for c in (True, False)])
    rows, later = (labels[kept], scores[kept]), ranked(labels[half:], scores[half:], None, "error")
    truth = [average_precision_score(later.labels, fr.fuse(scores[half:], f)) for f in CANDIDATES]
    question = Question("ap", checked_fusers(CANDIDATES), later.counts, 1, None)
    data = ranked(*rows, None, "error")
    evidence, found = question.evidence(data)[0], {}
    for name, errors in ("with", question.rehearsal(data)), ("without", None):
        columns = forecast(evidence, errors, 0.95)
        found[f"bias {name}"] = np.mean(columns["expected"] - truth)
        found[f"error {name}"] = np.mean(abs(columns["expected"] - truth))
        found[f"covered {name}"] = np.mean((columns["low"] <= truth) & (truth <= columns["high"]))
    return found


def top_table(built: list[Ensemble]) -> str:
    """What the rehearsal does, on ensembles with many more negatives than are labelled."""
    large = [e for e in built[::2] if (~e.labels).sum() > 10 * FEW_ROWS]
    means = pd.DataFrame([top_trial(e) for e in tqdm(large, "average precision")]).mean()
    checks = {
        "bias": ("Mean of `expected` less the other half's value", "+.3f"),
        "error": ("Mean size of that error", ".3f"),
        "covered": ("Intervals that hold the other half's value", ".0%"),
    }
    rows = [
        [name, *(format(means[f"{key} {way}"], form) for way in ("with", "without"))]
        for key, (name, form) in checks.items()
    ]
    return table([f"`ap`, {len(large)} ensembles", "With the rehearsal", "Without"], rows)


def main(folder: Path) -> None:
    """Print the tables of docs/advice.md."""
    rng = np.random.default_rng(SEED)
    built = list(ensembles(folder, EACH, rng))
    frames = [
        pd.DataFrame(
            [trial(e, positives, rng) for e in tqdm(built, f"{positives or 'all'} positives")]
        )
        for positives in (5, 20, None)
    ]
    header = ["5 positives", "20 positives", "All positives"]
    rows = [[name, *(f"{f[key].mean():.4f}" for f in frames)] for key, name in POLICIES.items()]
    for rival in ("hindsight", "minavg", "avg"):
        leads = [frame[rival] - frame["advice"] for frame in frames]
        name = POLICIES[rival][0].lower() + POLICIES[rival][1:]
        rows.append(
            [f"Lead of `advise` over: {name}", *(f"{d.mean():+.4f} ± {d.sem():.4f}" for d in leads)]
        )
    print(table([f"AUC lost, mean of {len(built)} ensembles", *header], rows), end="\n\n")
    checks = {
        "expected": ("Mean error of `expected` on the calibration rows", ".4f"),
        "simulated": ("The same for `Scenario.fit` and `simulate` alone", ".4f"),
        "covered": ("Intervals that hold the other half's AUC", ".0%"),
        "contended": ("The other half's best is among the contenders", ".0%"),
        "clear": ("The verdict is called clear", ".0%"),
    }
    print(
        table(
            ["Check", *header],
            [[n, *(format(f[k].mean(), s) for f in frames)] for k, (n, s) in checks.items()],
        )
    )
    print(f"\n{top_table(built)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
