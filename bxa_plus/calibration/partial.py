"""The partial posterior, p(θ | y) / p(T | θ), which takes back what the statistic itself told about the parameters."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bxa_plus.arrays import Array
from bxa_plus.calibration.contrasts import Contrast
from bxa_plus.calibration.replicates import Replicates
from bxa_plus.calibration.runs import Run

# The first round simulates from the posterior, and each further one from the estimate so far.
ROUNDS, ROUND_SIZE = 3, 1000
UNKNOWN_TAIL = 0.002


def partial_log_weights(generator: Replicates, contrast: Contrast, observed: float, run: Run) -> Array:
    """New weights for the posterior's points.

    p(T | θ) is estimated from replicates: the normal score of T is taken as normal, with a mean that is linear in the
    parameters.
    """
    posterior = generator.posterior
    assert posterior is not None
    log_weights, points, values = posterior.log_weights, [], [np.array([observed])]
    for number in range(ROUNDS if generator.problem.names else 0):
        pilot = replace(generator, seed=(*generator.seed, number), log_weights=log_weights)
        values.append(contrast.of_replicates(pilot, range(ROUND_SIZE), run, f"partial posterior {number + 1}"))
        points.append(pilot.parameters(ROUND_SIZE))
        known = ~np.isnan(statistic := np.concatenate(values))
        # Values within the tolerance of zero are one value: that of an alternative that adds nothing.
        score = _normal_scores(np.where(np.abs(statistic) <= contrast.tolerance, 0, statistic)[known])
        simulated = np.concatenate(points)[known[1:]]
        centre, scale = simulated.mean(axis=0), simulated.std(axis=0) + 1e-300
        design = np.column_stack([np.ones(len(simulated)), (simulated - centre) / scale])
        fit = np.linalg.lstsq(design, score[1:], rcond=None)[0]
        variance = max(np.mean((score[1:] - design @ fit) ** 2), 1e-6)
        # Nothing is known of p(T | θ) beyond the parameters that were simulated.
        reached = np.quantile(design @ fit, [UNKNOWN_TAIL, 1 - UNKNOWN_TAIL])
        surprise = score[0] - np.clip(fit[0] + (posterior.theta - centre) / scale @ fit[1:], *reached)
        log_weights = posterior.log_weights + surprise**2 / (2 * variance)
    return log_weights


def _normal_scores(values: Array) -> Array:
    return ndtri(rankdata(values) / (len(values) + 1))
