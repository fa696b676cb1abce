"""The evidence by a sum over a grid, for up to three parameters."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, ndtri

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.target import Target, log_prior
from bxa_plus.evidence.weights import normalised
from bxa_plus.selection.fitted import Estimate, Fitted, NotApplicableError, cheapest_precision, mean_log_likelihood

MAX_PARAMETERS = 3
MAX_POINTS = 2**22
# Points on each axis at first, for one, two and three parameters, and the most in all that refinement may reach.
FIRST_POINTS, MAX_REFINED_POINTS = (64, 32, 16), 2**15
MISSED_HEIGHT = 3.0
# The box holds every sampled point down to this far below the typical density.
DEPTH = 7.0
TOLERANCE = 0.02


def grid_evidence(result: Fitted, points: int | None = None) -> Estimate:
    """With `points` on each axis of the prior's unit cube, or else on finer and finer grids over the posterior."""
    d = len(result.problem.names)
    if d > MAX_PARAMETERS:
        raise NotApplicableError(f"{d} parameters exceed the limit of {MAX_PARAMETERS}")
    if not d:
        return Estimate(result.evidence.log_evidence)
    if points is None:
        return _over_posterior(result)
    if not (isinstance(points, int | np.integer) and points >= 4 and int(points) ** d <= MAX_POINTS):
        raise InputError(f"points={points!r} is not usable: give at least 4 on each axis and {MAX_POINTS} in all.")
    values = result.problem.log_likelihood(result.problem.from_normal(ndtri(_midpoints([points] * d))))
    cube = values.reshape([points] * d)
    typical = mean_log_likelihood(result).value
    if values.max() < typical or _roughness(cube) > 1:
        raise NotApplicableError(f"{points} points on each axis do not resolve the peak")
    return Estimate(float(logsumexp(values)) - d * np.log(points), float(_disagreement(cube).max()))


def _midpoints(counts: Sequence[int]) -> Array:
    axes = np.meshgrid(*((np.arange(count) + 0.5) / count for count in counts), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(counts))


def _over_posterior(result: Fitted) -> Estimate:
    """The samples only place the box, along the posterior's axes in normal coordinates."""
    problem, evidence, d = result.problem, result.evidence, len(result.problem.names)
    weights, heights = normalised(evidence.log_weights), evidence.log_likelihood + log_prior(evidence.z)
    typical = evidence.draws(1000, np.random.default_rng(0))
    held = heights > np.quantile(heights[typical], 0.1) - DEPTH
    axes = np.linalg.cholesky(np.atleast_2d(np.cov(evidence.z.T, aweights=weights)))
    whitened = np.linalg.solve(axes, evidence.z[held].T)
    width = 1.1 * np.ptp(whitened, axis=1)
    corner = whitened.min(axis=1) - width / 22
    precision = cheapest_precision(problem, evidence.theta[typical[:8]])
    target = Target(problem, problem.data[None], precision)
    places = (np.linalg.solve(axes, evidence.z[typical].T).T - corner) / width
    counts = np.full(d, FIRST_POINTS[d - 1])
    while counts.prod() <= MAX_REFINED_POINTS:
        z = (corner + _midpoints(counts.tolist()) * width) @ axes.T
        cube = target.log_density(z[None])[0].reshape(counts)
        nearest = cube[tuple(np.clip((places * counts).astype(int), 0, counts - 1).T)]
        # Grids can agree because they all miss a peak. The samples show such a peak.
        misses = np.mean(heights[typical] > nearest + MISSED_HEIGHT) > TOLERANCE
        if not ((coarse := (errors := _disagreement(cube)) > TOLERANCE).any() or misses):
            return Estimate(float(logsumexp(cube) + np.log(width * np.diag(axes) / counts).sum()), float(errors.max()))
        counts = np.where(coarse | ~coarse.any(), counts * (1 + 8 * errors.clip(0.06, 0.2)), counts).astype(int)
    raise NotApplicableError(f"{MAX_REFINED_POINTS} points do not resolve the posterior")


def _disagreement(cube: Array) -> Array:
    """For each axis, how far the grid of every second point lies from the whole. It overstates the error."""
    weights = normalised(cube.ravel()).reshape(cube.shape)
    return np.array([abs(2 * np.moveaxis(weights, axis, 0)[::2].sum() - 1) for axis in range(cube.ndim)])


@np.errstate(invalid="ignore")
def _roughness(cube: Array) -> float:
    """The squared step in units of the peak's width, along the worst axis."""
    weights, worst = normalised(cube.ravel()).reshape(cube.shape), 0.0
    for axis in range(cube.ndim):
        values, shares = np.moveaxis(cube, axis, 0), np.moveaxis(weights, axis, 0)
        bend = np.nan_to_num(np.abs(np.diff(values, 2, axis=0)), posinf=0)
        steep = np.nan_to_num(np.abs(np.diff(values, axis=0)[[0, -1]]), posinf=0)
        worst = max(worst, float((shares[1:-1] * bend).sum() + (shares[[0, -1]] * steep).sum()))
    return worst
