"""Small problems whose answers are known."""

import functools

import numpy as np
from scipy.special import gammainc, gammaln

import bxa_plus as bp


def fitted(counts, predict, priors):
    return bp.fit(bp.Problem.from_counts(counts, predict, priors), seed=1, workers=1)


def known(counts, mean):
    """A model without parameters."""
    return fitted(counts, lambda theta: np.tile(np.broadcast_to(mean, len(counts)), (len(theta), 1)), {})


@functools.cache
def excess(y=20, mean=10.0, limit=20):
    """One count with a known mean, against the same with a uniform excess."""
    signal = fitted([y], lambda theta: mean + theta, {"excess": bp.Uniform(0, limit)})
    return bp.compare({"null": known([y], mean), "signal": signal})


def excess_log_evidences(y):
    """The closed forms for `excess` at its defaults."""
    return y * np.log(10) - 10 - gammaln(y + 1), np.log((gammainc(y + 1, 30) - gammainc(y + 1, 10)) / 20)


def agrees(found, probability, n):
    """Whether a share of n cases lies within four binomial errors."""
    return np.all(np.abs(found - probability) <= 4 * np.sqrt(probability * (1 - np.asarray(probability)) / n) + 1 / n)
