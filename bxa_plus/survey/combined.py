"""How firmly a sample prefers one model. Each function takes ln Z shaped (sources, models)."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array


class Dominant(NamedTuple):
    """Sources by falling |ln B|, with the totals once each and all before it are removed."""

    rows: Array
    log_bayes_factor: Array
    total_without: Array
    best_without: Array


def ranking(log_evidence: Array) -> Array:
    return np.argsort(-log_evidence.sum(axis=0), kind="stable")


def bootstrap_shares(log_evidence: Array, n: int, rng: np.random.Generator) -> Array:
    """How often each model has the largest product when the sources are drawn with replacement. Ties are split."""
    sources, wins = len(log_evidence), np.zeros(log_evidence.shape[1])
    relative = np.ascontiguousarray((log_evidence - log_evidence.max(axis=1, keepdims=True)).T)
    for _ in range(n):
        totals = (relative * np.bincount(rng.integers(sources, size=sources), minlength=sources)).sum(axis=1)
        wins += (best := totals == totals.max()) / best.sum()
    return wins / n


def rejections(log_evidence: Array, threshold: float) -> Array:
    """The number of sources in which another model beats each by this Bayes factor."""
    deficit = log_evidence.max(axis=1, keepdims=True) - log_evidence
    return ((deficit >= np.log(threshold)) & (deficit > 0)).sum(axis=0)


def dominant_sources(log_evidence: Array, n: int) -> Dominant:
    """ln B is that of the sample's best model over its runner-up."""
    best, runner_up = ranking(log_evidence)[:2]
    relative = log_evidence - log_evidence[:, [runner_up]]
    rows = np.argsort(-np.abs(relative[:, best]), kind="stable")[: min(n, len(relative) - 1)]
    totals = relative.sum(axis=0) - np.cumsum(relative[rows], axis=0)
    return Dominant(rows, relative[rows, best], totals[:, best], totals.argmax(axis=1))
