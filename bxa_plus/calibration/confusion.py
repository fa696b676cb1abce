"""How often each model is chosen when each is true."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError

CONFIDENCE = 0.95


class Choices(NamedTuple):
    """`counts` is (true, chosen) with a last column for undecided cases, which include the `unreliable` ones."""

    counts: Array
    unreliable: Array


def count_choices(log_evidence: Array, reliable: Array, threshold: float) -> Choices:
    """A model is chosen if its Bayes factor over the runner-up reaches `threshold`."""
    if not threshold >= 1:
        raise InputError(f"threshold={threshold!r} is below 1: give a Bayes factor such as 10, not its logarithm.")
    models, trusted = log_evidence.shape[2], reliable.all(axis=2)
    runner_up, best = np.moveaxis(np.sort(log_evidence, axis=2)[..., -2:], 2, 0)
    chosen = np.where(
        trusted & (best - runner_up >= np.log(threshold)) & (best > runner_up), log_evidence.argmax(axis=2), models
    )
    return Choices(np.array([np.bincount(row, minlength=models + 1) for row in chosen]), (~trusted).sum(axis=1))


def binomial_interval(hits: Array, n: Array | int, confidence: float = CONFIDENCE) -> tuple[Array, Array]:
    """Clopper and Pearson's interval."""
    tail = (1 - confidence) / 2
    lower = np.where(hits > 0, betaincinv(np.maximum(hits, 1), n - hits + 1, tail), 0.0)
    return lower, np.where(hits < n, betaincinv(hits + 1, np.maximum(n - hits, 1), 1 - tail), 1.0)
