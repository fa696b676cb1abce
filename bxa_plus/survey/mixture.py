"""The fractions of a sample that follow each model, from the sources' evidences alone."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.many import integrate_quickly
from bxa_plus.evidence.weights import normalised, relative
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import Uniform

EFFECTIVE_SAMPLES = 4000
CELLS_AT_ONCE = 2**18


class Fractions(NamedTuple):
    """Each model's posterior mean and 90% interval, and the evidence of the mixture as a model of the sample."""

    mean: Array
    lower: Array
    upper: Array
    log_evidence: float
    error: float
    reliable: bool


def mixture_fractions(log_evidence: Array, seed: int) -> Fractions:
    """The likelihood is the product over sources of Σ f Z, and all sets of fractions are equally probable."""
    evidence, tops = relative(log_evidence)
    evidence, step = np.ascontiguousarray(evidence.T), max(CELLS_AT_ONCE // len(log_evidence), 1)

    def log_likelihood(u: Array) -> Array:
        groups = np.split(_fractions(u), range(step, len(u), step))
        with np.errstate(divide="ignore"):
            return np.concatenate([np.log(group @ evidence).sum(axis=1) for group in groups])

    priors = {f"share_{number}": Uniform(0, 1) for number in range(1, len(evidence))}
    found, _ = integrate_quickly(Problem.from_likelihood(log_likelihood, priors), seed, EFFECTIVE_SAMPLES)
    fractions, weights = _fractions(found.theta), normalised(found.log_weights)
    lower, upper = np.quantile(fractions[found.draws(20_000, np.random.default_rng(seed))], [0.05, 0.95], axis=0)
    total = float(found.log_evidence + tops.sum())
    return Fractions(weights @ fractions, lower, upper, total, found.error, not found.doubts)


def _fractions(u: Array) -> Array:
    """Break a stick so that the unit cube maps evenly onto the simplex."""
    left = np.cumprod(u ** (1 / np.arange(u.shape[1], 0, -1)), axis=1)
    return np.abs(np.diff(left, axis=1, prepend=1, append=0))
