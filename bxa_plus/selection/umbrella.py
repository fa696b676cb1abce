"""One proposal for many related posteriors."""

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.adaptation import thinned
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.target import Target, log_prior
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.protocols import EXACT

COMPONENTS = 16
FITTED_POINTS = 2048


def mixture_for(problem: Problem, z: Array, weights: Array, rng: np.random.Generator) -> Mixture:
    points = thinned(z[None], weights[None] / weights.sum(), FITTED_POINTS, rng)
    return Mixture.fitted(*points, COMPONENTS, Target(problem, problem.data[None], EXACT).flat, rng)


def umbrella(problem: Problem, z: Array, pooled: Array, guard: Mixture, rng: np.random.Generator) -> Mixture:
    """`pooled` is the sum of the posteriors' normalised weights at the points z. `guard` stays in as a defence."""
    return Mixture.joined([(0.9, mixture_for(problem, z, pooled, rng)), (0.1, guard)])


def draw_from(proposal: Mixture, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points in normal coordinates, and ln of their prior density over the proposal's."""
    z = proposal.draw(n, rng)
    return z[0], (log_prior(z) - proposal.log_density(z))[0]
