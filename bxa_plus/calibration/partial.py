"""The partial posterior, p(θ | y) / p(T | θ), which takes back what the statistic itself told about the parameters."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import ndtri

from bxa_plus.arrays import Array
from bxa_plus.calibration.contrasts import Contrast
from bxa_plus.calibration.replicates import Replicates
from bxa_plus.calibration.runs import Run

# The first round simulates from the posterior, and each further one from the estimate so far.
ROUNDS, ROUND_SIZE = 4, 1000
# Nothing is known of p(T | θ) in this share of either tail of the simulated parameters.
UNKNOWN_TAIL = 0.001


def partial_log_weights(generator: Replicates, contrast: Contrast, observed: float, run: Run) -> Array:
    """New weights for the posterior's points."""
    posterior = generator.posterior
    assert posterior is not None
    log_weights, points, values = posterior.log_weights, [], [np.array([observed])]
    for number in range(ROUNDS if generator.problem.names else 0):
        pilot = replace(generator, seed=(*generator.seed, number + 1), log_weights=log_weights)
        values.append(contrast.of_replicates(pilot, range(ROUND_SIZE), run, f"partial posterior {number + 1}"))
        points.append(pilot.parameters(ROUND_SIZE))
        known = ~np.isnan(statistic := np.concatenate(values))
        # Values within the tolerance of zero are one value: that of an alternative that adds nothing.
        scores = _normal_scores(np.where(np.abs(statistic) <= contrast.tolerance, 0, statistic)[known])
        simulated = np.concatenate(points)[known[1:]]
        log_weights = posterior.log_weights - _log_density(scores[0], posterior.theta, scores[1:], simulated)
    return log_weights


def _log_density(observed: float, theta: Array, scores: Array, simulated: Array) -> Array:
    """ln p(T | θ) up to a constant, learnt from the normal `scores` of T at the `simulated` parameters.

    The score is taken as normal, with a mean and a variance that are smooth functions of one linear combination of θ.
    """
    centre, scale = simulated.mean(axis=0), simulated.std(axis=0) + 1e-300
    direction = np.linalg.lstsq((simulated - centre) / scale, scores, rcond=None)[0] / scale
    if not np.ptp(scores) or not np.ptp(known := (simulated - centre) @ direction):
        return np.zeros(len(theta))
    wanted = np.clip((theta - centre) @ direction, *np.quantile(known, [UNKNOWN_TAIL, 1 - UNKNOWN_TAIL]))
    mean = Polynomial.fit(known, scores, 3)
    squares = (scores - mean(known)) ** 2
    variance = np.maximum(Polynomial.fit(known, squares, 2)(wanted), squares.mean() / 4 + 1e-6)
    return -((observed - mean(wanted)) ** 2 / variance + np.log(variance)) / 2


def _normal_scores(values: Array) -> Array:
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
    return ndtri(ranks / (2 * len(values)))
