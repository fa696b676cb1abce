"""Bayes factors and model probabilities from evidences."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bxa_plus.arrays import Array


class Odds(NamedTuple):
    """For each model: ln of its Bayes factor against the best one, and its probability at even prior odds."""

    log_bayes_factor: Array
    log_bayes_factor_error: Array
    probability: Array
    probability_error: Array


def odds(log_evidence: Array, error: Array) -> Odds:
    best = log_evidence.argmax()
    factor_error = np.where(np.arange(error.size) == best, 0, np.hypot(error, error[best]))
    spread = perturbed_probabilities(log_evidence, error).std(axis=0)
    return Odds(log_evidence - log_evidence[best], factor_error, softmax(log_evidence), spread)


def perturbed_probabilities(log_evidence: Array, error: Array) -> Array:
    """Rows of model probabilities, with each ln Z drawn from its error."""
    return softmax(log_evidence + error * np.random.default_rng(0).standard_normal((2000, error.size)), axis=1)
