"""26 features of Schonlau's blocks of 100 commands.

Each says how much a test block looks like its user's 50 clean training blocks. No label is used.
Higher always means more alike, because a linear one-class SVM can only flag low values.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

#: Added to each count, so that an unseen command has a probability.
SMOOTHING = 0.01


def _counts(commands: pd.Series, length: int) -> sparse.csr_array:
    """How often each block holds each run of `length` commands."""
    counter = CountVectorizer(token_pattern=r"\S+", lowercase=False, ngram_range=(length, length))
    return sparse.csr_array(counter.fit_transform(commands))


def _log_shares(counts: np.ndarray) -> np.ndarray:
    return np.log(normalize(np.atleast_2d(counts + SMOOTHING), "l1"))


def _likeness(
    runs: list[sparse.csr_array], own: np.ndarray, test: np.ndarray, everyone: np.ndarray, user: int
) -> Iterator[tuple[str, np.ndarray]]:
    """One user's features. `everyone` holds each user's training counts of each command."""
    for length, counts in enumerate(runs, 1):
        seen = (counts[own].sum(axis=0) > 0).astype(float)
        for name, held in (("seen", counts[test]), ("distinct_seen", counts[test].sign())):
            yield f"{name}_{length}", held @ seen / held.sum(axis=1)
        if length <= 2:
            yield f"log_likelihood_{length}", counts[test] @ _log_shares(counts[own].sum(axis=0))[0]

    blocks, history, usual = runs[0][test].toarray(), runs[0][own].toarray(), everyone[user]
    others = everyone.sum(axis=0) - usual
    yield "log_ratio_to_others", blocks @ (_log_shares(usual) - _log_shares(others))[0]
    yield "share_of_users_beaten", _users_beaten(blocks @ _log_shares(everyone).T, user)
    rarity = 1 - (everyone > 0).mean(axis=0)
    yield "uniqueness", blocks @ np.where(usual > 0, rarity, -rarity)
    yield "overlap", np.minimum(normalize(blocks, "l1"), usual / usual.sum()).sum(axis=1)
    for top in (5, 10, 20, 40):
        favourites = np.argsort(-usual, kind="stable")[: min(top, np.count_nonzero(usual))]
        yield f"in_top_{top}", blocks[:, favourites].sum(axis=1)
    for name, weigh in (
        ("counts", np.asarray),
        ("roots", np.sqrt),
        ("presence", np.sign),
        ("rarity", lambda counts: counts * rarity),
    ):
        cosines = cosine_similarity(weigh(blocks), weigh(history))
        yield f"mean_cosine_{name}", cosines.mean(axis=1)
        yield f"best_cosine_{name}", cosines.max(axis=1)


def _users_beaten(likelihoods: np.ndarray, user: int) -> np.ndarray:
    return (likelihoods < likelihoods[:, [user]]).mean(axis=1)


def features(blocks: pd.DataFrame) -> pd.DataFrame:
    """The features of the test blocks, under their index."""
    runs = [_counts(blocks["commands"], length) for length in (1, 2, 3, 4)]
    training = (blocks["split"] == "train").to_numpy()
    users = [(blocks["user"] == name).to_numpy() for name in blocks["user"].unique()]
    everyone = np.array([runs[0][rows & training].sum(axis=0) for rows in users])
    return pd.concat(
        pd.DataFrame(
            dict(_likeness(runs, rows & training, rows & ~training, everyone, user)),
            blocks.index[rows & ~training],
        )
        for user, rows in enumerate(users)
    )
