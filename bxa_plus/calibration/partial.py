"""The partial posterior, p(θ | y) / p(T | θ), which takes back what the statistic itself told about the parameters."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bxa_plus.arrays import Array
from bxa_plus.calibration.contrasts import Contrast
from bxa_plus.calibration.replicates import Replicates
from bxa_plus.calibration.runs import Run
from bxa_plus.errors import InputError

PILOT_SIZE = 4000
# At least so many replicates stand for those whose T is the data's, and at most so many.
NEAREST, MOST_NEAREST = 120, 600


def partial_log_weights(generator: Replicates, contrast: Contrast, observed: float, run: Run) -> Array:
    """New weights for the posterior's points.

    Replicates of the posterior whose T is the data's give p(T | θ) at every point, through their likelihoods there.
    """
    problem, posterior = generator.problem, generator.posterior
    assert posterior is not None
    if problem.likelihood.is_profile:
        raise InputError('method="partial" needs true probabilities, which wstat does not give: use another method.')
    if not problem.names:
        return posterior.log_weights
    pilot = replace(generator, seed=(*generator.seed, 1))
    distance = np.abs(contrast.of_replicates(pilot, range(PILOT_SIZE), run, "partial posterior") - observed)
    nearest = np.flatnonzero(~(distance > max(np.sort(distance)[NEAREST], contrast.tolerance)))[:MOST_NEAREST]
    usable = np.isfinite(posterior.log_weights)
    values = problem.surface(pilot.data_of(nearest)).shared(posterior.theta[usable])(slice(None))[0]
    # Each replicate's likelihood over its density under the posterior that it was drawn from.
    values -= logsumexp(values + posterior.log_weights[usable], axis=1, keepdims=True)
    log_weights, log_density = posterior.log_weights.copy(), logsumexp(values, axis=0)
    log_weights[usable] -= np.where(np.isfinite(log_density), log_density, np.inf)
    return log_weights
