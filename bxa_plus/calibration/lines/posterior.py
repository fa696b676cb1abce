"""What the data say about a line at each energy: its Bayes factor, its best strength and an upper limit."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import logsumexp

from bxa_plus.arrays import Array
from bxa_plus.calibration.lines.bank import DARKEST, information, prior_weights, summit
from bxa_plus.calibration.lines.continuum import Continuum
from bxa_plus.calibration.lines.profiles import Profiles
from bxa_plus.priors import Prior

POINTS, PRIOR_POINTS = 48, 12
# The strength is followed this many standard deviations, and this many photons, beyond its best value.
REACH, REACH_IN_PHOTONS = 7.0, 8.0
ITERATIONS = 12
# A likelihood that is still this high where absorption saturates sets no limit.
UNBOUNDED = 0.05


class Strengths(NamedTuple):
    """For each energy. The upper limit is for a flat prior on the equivalent width, and may be infinite."""

    log_bayes_factor: Array
    equivalent_width: Array
    upper_limit: Array


def strengths(
    profiles: Profiles, energies: Array, continuum: Continuum, data: Array, prior: Prior, level: float
) -> Strengths:
    """The continuum is integrated out by Laplace's method, and the line's strength by quadrature."""
    fitted = continuum.fit(data[None].astype(float), ITERATIONS)[1][0]
    covariance, weak = continuum.covariance_at(fitted), profiles.weak(energies)
    photons, variance = weak.sum(axis=1), 1 / information(weak, continuum)

    def log_ratio(widths: Array) -> Array:
        line = profiles.changes(energies, widths, weak)
        if profiles.absorbs:
            line = np.maximum(line / continuum.mean, DARKEST - 1) * fitted
        pull = (line if profiles.absorbs else data * line / (fitted + line)) @ continuum.design
        return np.log1p(line / fitted) @ data - line.sum(axis=1) + ((pull @ covariance) * pull).sum(axis=1) / 2

    def scan(widths: Array) -> Array:
        return np.array([log_ratio(row) for row in widths])

    def around(best: Array, share: float, points: int) -> Array:
        reach = share * best + REACH * np.sqrt(variance + best / photons) + REACH_IN_PHOTONS / photons
        return np.linspace(np.maximum(best - reach, 0), np.minimum(best + reach, profiles.widest), points)

    # The best strength is at most that of a line that holds every photon.
    ladder = np.vstack([0 * photons, np.geomspace(1, data.sum() + 2, 20)[:, None] / photons]).clip(0, profiles.widest)
    coarse = around(ladder[scan(ladder).argmax(axis=0), np.arange(energies.size)], 0.7, 12)
    near = around(summit(coarse[None], scan(coarse)[None])[0][0], 0.05, POINTS)
    best = summit(near[None], (values := scan(near))[None])[0][0]

    # The prior may lie anywhere, so it gets points of its own.
    quantiles = np.outer(prior.ppf(np.linspace(1e-6, 1 - 1e-6, PRIOR_POINTS)), np.ones(energies.size))
    order = np.argsort(widths := np.vstack([near, quantiles]), axis=0)
    widths, everywhere = (np.take_along_axis(a, order, 0) for a in (widths, np.vstack([values, scan(quantiles)])))
    log_bayes_factor = logsumexp(everywhere, axis=0, b=prior_weights(prior, widths))

    likelihood = np.exp(values - values.max(axis=0))
    mass = cumulative_trapezoid(likelihood, near, axis=0, initial=0)
    limits = np.array([np.interp(level * m[-1], m, w) for m, w in zip(mass.T, near.T, strict=True)])
    unbounded = (near[-1] >= profiles.widest) & (likelihood[-1] > UNBOUNDED)
    return Strengths(log_bayes_factor, best, np.where(unbounded, np.inf, limits))
