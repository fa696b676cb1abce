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
    profiles: Profiles, energies: Array, continuum: Continuum, data: Array, prior: Prior, level: float, refits: int
) -> Strengths:
    """The continuum is integrated out by Laplace's method, and the line's strength by quadrature.

    The continuum takes `refits` steps to make room for each line.
    """
    coefficients, fitted = (part[0] for part in continuum.fit(data[None].astype(float), ITERATIONS))
    alone, weak = Continuum(fitted, continuum.design, continuum.centre - coefficients), profiles.weak(energies)
    photons, variance = weak.sum(axis=1), 1 / information(weak, continuum)

    def log_ratio(widths: Array) -> Array:
        lines = np.maximum(1 + profiles.changes(energies, widths, weak) / continuum.mean, DARKEST)
        shifts, counts = alone.fit(np.broadcast_to(data, lines.shape), refits, lines)
        penalty = (shifts * (shifts / 2 - alone.centre)).sum(axis=1)
        return np.log(counts / fitted) @ data - (counts - fitted).sum(axis=1) - penalty

    def scan(widths: Array) -> Array:
        return np.array([log_ratio(row) for row in widths])

    def around(best: Array, share: float, points: int) -> Array:
        reach = share * best + REACH * np.sqrt(variance + best / photons) + REACH_IN_PHOTONS / photons
        return np.linspace(np.maximum(best - reach, 0), np.minimum(best + reach, profiles.widest), points)

    # A line that holds every photon is the strongest, and the continuum under it can be far below the fit without it.
    ladder = np.vstack([0 * photons, np.geomspace(1, 20 * (data.sum() + 1), 24)[:, None] / photons]).clip(
        0, profiles.widest
    )
    coarse = around(ladder[scan(ladder).argmax(axis=0), np.arange(energies.size)], 0.7, 12)
    near = around(summit(coarse[None], scan(coarse)[None])[0][0], 0.15, POINTS)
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
