"""The posterior with the likelihood raised to a power below one, which stands for a shorter exposure."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.importance import Effort, refine, sharpened, typical_points
from bxa_plus.evidence.modes import find_peaks
from bxa_plus.evidence.target import Target
from bxa_plus.evidence.weights import normalised, resample
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.protocols import SharedPoints, Surface
from bxa_plus.selection.fitted import Estimate, Fitted, fit_afresh, log_evidence
from bxa_plus.threads import one_blas_thread

EFFECTIVE_SAMPLES = 1500
STARTS = 6
SCAN_POINTS = 64
PRECISION_TOLERANCE = 0.01


class Tempered(NamedTuple):
    """ln ∫ L^power π, and weighted points in normal coordinates with their untempered ln L."""

    log_evidence: Estimate
    z: Array
    log_likelihood: Array
    log_weights: Array
    reliable: bool


class _Raised(NamedTuple):
    surface: Surface
    power: float

    def __call__(self, theta: Array) -> Array:
        return self.power * self.surface(theta)

    def shared(self, theta: Array) -> SharedPoints:
        score = self.surface.shared(theta)
        return lambda sets: _scaled(score(sets), self.power)

    def derivatives(self, theta: Array, steps: Array) -> tuple[Array, Array]:
        return _scaled(self.surface.derivatives(theta, steps), self.power)


def _scaled(pair: tuple[Array, Array], factor: float) -> tuple[Array, Array]:
    return factor * pair[0], factor * pair[1]


def tempered(result: Fitted, power: float, rng: np.random.Generator) -> Tempered:
    """Importance sampling that starts from the fit's nested runs, or a whole fit if that does not serve."""
    problem, evidence = result.problem, result.evidence
    if not problem.names:
        value = power * evidence.log_evidence
        return Tempered(Estimate(value), evidence.z, evidence.log_likelihood, np.array([value]), True)
    with one_blas_thread():
        if evidence.runs and (found := _from_runs(result, power, rng)) is not None:
            return found
    priors = dict(zip(problem.names, problem.priors, strict=True))
    fit = fit_afresh(Problem.from_likelihood(lambda theta: power * problem.log_likelihood(theta), priors), rng)
    own = fit.evidence
    return Tempered(log_evidence(fit), own.z, own.log_likelihood / power, own.log_weights, not own.doubts)


def _from_runs(result: Fitted, power: float, rng: np.random.Generator) -> Tempered | None:
    problem, runs, d = result.problem, result.evidence.runs, len(result.problem.names)
    precision = problem.precisions(problem.data)[0]
    target = Target(problem, problem.data[None], precision, lambda _, at: _Raised(problem.observed(at), power))
    cloud = np.vstack([run.z for run in runs])
    log_weights = np.concatenate([power * run.log_likelihood + run.log_volume for run in runs])
    starts = [cloud[resample(normalised(log_weights), STARTS, rng)], result.evidence.z[result.evidence.draws(2, rng)]]
    peaks = find_peaks(target, np.vstack(starts)[None], SCAN_POINTS, rng)
    effort = Effort(EFFECTIVE_SAMPLES, max(1000, 6 * d * d), 30_000, 24, 12)
    sample = next(refine(target, cloud[None], log_weights[None], peaks, effort, rng))[1]
    sample = sharpened(target, sample, EFFECTIVE_SAMPLES, typical_points(sample, 8, rng), PRECISION_TOLERANCE)
    nested = np.logaddexp.reduce(log_weights) - np.log(len(runs))
    missed = nested > sample.log_evidence[0] + 3 * max(run.error for run in runs) + 0.3 + max(run.bias for run in runs)
    if missed or not sample.is_sound[0]:
        return None
    estimate = Estimate(float(sample.log_evidence[0]), float(sample.error[0]))
    return Tempered(estimate, sample.z[0], sample.log_likelihood[0] / power, sample.log_weights[0], True)
