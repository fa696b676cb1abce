"""Evidences of training samples: a few photons, as a short exposure would have caught them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.weights import effective_size, normalised, relative
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.statistics import truncate
from bxa_plus.selection.fitted import Fitted
from bxa_plus.selection.tempering import Tempered
from bxa_plus.selection.umbrella import draw_from, umbrella

ROUND_SIZES = (3000, 6000, 12_000, 24_000)
# Most samples should reach the first effective size, and nearly all must reach the second.
WANTED, FEWEST = 300, 20
PIECE_CELLS = 2**19


class Training(NamedTuple):
    """A row of counts for each sample, and its exposure as a fraction of the observation's."""

    counts: sparse.csr_array
    exposure: Array

    @np.errstate(all="ignore")
    def log_likelihood(self, problem: Problem, theta: Array) -> Array:
        """(samples, points), without the terms that are the same for every model."""
        parts = []
        for start in range(0, len(theta), step := max(PIECE_CELLS // problem.data.size, 64)):
            expected = truncate(problem.predict(theta[start : start + step]))
            parts.append(self.counts @ np.log(expected.T, order="C") - np.outer(self.exposure, expected.sum(axis=1)))
        values = np.hstack(parts)
        values[~np.isfinite(values)] = -np.inf
        return values


class TrainingEvidences(NamedTuple):
    """`weights` (samples, points) are normalised. All samples share the points, so their errors are correlated."""

    log_evidence: Array
    weights: Array
    reliable: bool

    def error(self, shares: Array) -> float:
        """The error of the mean of ln Z over the samples, taken with these shares."""
        return float(np.std(shares @ self.weights) * np.sqrt(self.weights.shape[1]))


def why_no_training(problem: Problem) -> str:
    if not isinstance(problem.likelihood, CountsLikelihood):
        return "needs counts to thin, which from_likelihood does not give"
    return "needs a probability of the counts, which wstat is not" * problem.likelihood.is_profile


def checked_fraction(fraction: float) -> float:
    if not 0 < fraction < 1:
        raise InputError(f"The training fraction {fraction!r} is not usable: give a number between 0 and 1.")
    return float(fraction)


def thinned_photons(counts: Array, fraction: float, n: int, rng: np.random.Generator) -> Training:
    rows = [sparse.csr_array(rng.binomial(counts.astype(int), fraction)[None].astype(float)) for _ in range(n)]
    return Training(sparse.vstack(rows, format="csr"), np.full(n, fraction))


def imagined_photons(null: Fitted, photons: int, n: int, rng: np.random.Generator) -> Training:
    """Exposures of the fitted null model that last until so many photons have arrived."""
    expected = truncate(null.problem.predict(null.evidence.theta[null.evidence.draws(n, rng)]))
    total = expected.sum(axis=1)
    counts = rng.multinomial(photons, expected / total[:, None])
    return Training(sparse.csr_array(counts.astype(float)), rng.gamma(photons, 1 / total))


def training_evidences(
    problem: Problem, training: Training, start: Tempered, rng: np.random.Generator
) -> TrainingEvidences:
    """`start` is the posterior of a typical sample."""
    if not problem.names:
        values = training.log_likelihood(problem, np.empty((1, 0)))
        return TrainingEvidences(values[:, 0], np.ones(values.shape), True)
    prior = Mixture.prior(1, len(problem.names))
    typical = umbrella(problem, start.z, normalised(start.log_weights), prior, rng)
    proposal = guard = Mixture.joined([(0.3, typical), (0.55, typical.widened(2)), (0.15, prior)])
    for number, size in enumerate(ROUND_SIZES):
        z, offset = draw_from(proposal, size, rng)
        weights, top = relative(training.log_likelihood(problem, problem.from_normal(z)) + offset)
        total, reached = weights.sum(axis=1) + 1e-300, effective_size(weights)
        weights /= total[:, None]
        sound = bool(np.quantile(reached, 0.02) >= FEWEST and np.isfinite(top).all())
        if number and sound and np.median(reached) >= WANTED:
            break
        proposal = umbrella(problem, z, (1 / np.sqrt(reached.clip(FEWEST))) @ weights, guard, rng)
    return TrainingEvidences(top + np.log(total / size), weights, sound)
