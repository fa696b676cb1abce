"""Posteriors that defeat short runs, each with an evidence from a closed form or from quadrature."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import bxa_plus as bp

EDGES = np.linspace(0.5, 8, 151)
ENERGY = (EDGES[1:] + EDGES[:-1]) / 2
AREA = np.exp(-0.5 * (np.log(ENERGY / 1.8) / 0.8) ** 2)


class Known(NamedTuple):
    problem: bp.Problem
    log_evidence: float


def _poisson(counts, mean):
    return (special.xlogy(counts, mean) - mean - special.gammaln(counts + 1)).sum(axis=-1)


def _midpoints(lo, hi, n):
    return lo + (np.arange(n) + 0.5) * (hi - lo) / n


def _with_log_uniform_norm(shape, truth, priors, grids, total, volume_share=1.0):
    """The normalisation integrates in closed form, and the shape's parameters on a grid of their flat priors."""
    means = shape(np.array([truth]))[0]
    counts = np.random.default_rng(7).poisson(means * total / means.sum())
    lo, hi, n = 1e-3, 1e12, counts.sum()
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, len(grids))
    values = []
    for piece in np.array_split(points, len(points) // 2000 + 1):
        m = shape(piece)
        inside = special.gammainc(n, hi * m.sum(axis=1)) - special.gammainc(n, lo * m.sum(axis=1))
        values.append(np.log(m / m.sum(axis=1, keepdims=True)) @ counts + np.log(inside + 1e-300))
    constant = special.gammaln(n) - special.gammaln(counts + 1).sum() - np.log(np.log(hi / lo))
    truth = special.logsumexp(np.concatenate(values)) - np.log(len(points) / volume_share) + constant
    all_priors = {"norm": bp.LogUniform(lo, hi), **priors}
    return Known(bp.Problem.from_counts(counts, lambda t: t[:, :1] * shape(t[:, 1:]), all_priors), truth)


def _absorbed(log_nh, energy=ENERGY):
    return np.exp(-np.minimum(10 ** (log_nh - 22) * 2.2 * energy**-2.6, 600))


def thin_or_thick():
    """An unabsorbed source, or a hidden one seen only in scattered light: a blob and a long thin ridge."""
    priors = {"log_nh": bp.Uniform(20, 26), "log_scattered": bp.Uniform(-5, -1)}
    grids = [_midpoints(20, 26, 1200), _midpoints(-5, -1, 200)]
    return _with_log_uniform_norm(
        lambda t: AREA * ENERGY**-1.9 * (_absorbed(t[:, :1]) + 10 ** t[:, 1:]), [20.3, -3], priors, grids, 3000
    )


def free_redshift():
    """A weak iron line and edge fit at several redshifts."""

    def shape(t):
        rest = ENERGY * (1 + t[:, 1:])
        edge = np.exp(-(10 ** (t[:, :1] - 24)) * special.expit((rest - 7.1) / 0.15))
        return (
            AREA
            * ENERGY**-1.9
            * (_absorbed(t[:, :1], rest) * edge + 0.01)
            * (1 + np.exp(-0.5 * ((rest - 6.4) / 0.2) ** 2))
        )

    priors = {"log_nh": bp.Uniform(20, 26), "redshift": bp.Uniform(0.01, 7)}
    return _with_log_uniform_norm(shape, [23.2, 1.5], priors, [_midpoints(20, 26, 400), _midpoints(0.01, 7, 1000)], 250)


def narrow_line():
    """The line fills 1/250 of the range that is searched."""
    energy = _midpoints(0.5, 8, 500)

    def shape(t):
        return energy**-1 + 10 ** t[:, 1:] * np.exp(-0.5 * np.minimum(((energy - t[:, :1]) / 0.015) ** 2, 200))

    priors = {"energy": bp.Uniform(0.5, 8), "log_height": bp.Uniform(-3, 1)}
    return _with_log_uniform_norm(shape, [5.3, -0.25], priors, [_midpoints(0.5, 8, 2000), _midpoints(-3, 1, 80)], 4000)


def million_counts():
    priors = {"index": bp.Uniform(1, 3), "log_nh": bp.Uniform(20, 26)}
    grids = [_midpoints(1.87, 1.93, 200), _midpoints(21.98, 22.02, 200)]
    return _with_log_uniform_norm(
        lambda t: AREA * ENERGY ** -t[:, :1] * _absorbed(t[:, 1:]), [1.9, 22], priors, grids, 1e6, 0.06 / 2 * 0.04 / 6
    )


def on_a_limit():
    """One peak lies beyond a Gaussian prior's cut, six deviations out, and one beyond a uniform prior's end."""
    priors = {"a": bp.Gaussian(0, 1, -6, 6), "b": bp.Uniform(0, 1), "c": bp.Uniform(-10, 10)}
    problem = bp.Problem.from_likelihood(
        lambda t: (
            stats.norm.logpdf(t[:, 0], 6.5, 0.1)
            + stats.norm.logpdf(t[:, 1], 1.05, 0.005)
            + stats.norm.logpdf(t[:, 2] - t[:, 0], 0, 0.01)
        ),
        priors,
    )
    variance = 1 + 0.1**2
    a = stats.norm.logpdf(6.5, 0, variance**0.5) + stats.norm.logcdf(6, 6.5 / variance, 0.1 / variance**0.5)
    return Known(problem, a + stats.norm.logcdf(-10) - np.log(20))


def curved_degeneracy():
    def log_likelihood(t):
        return -0.5 * (t[:, 0] ** 2 + ((t[:, 1] - t[:, 0] ** 2) / 0.05) ** 2 + ((t[:, 2] - t[:, 0]) / 0.1) ** 2)

    priors = {"x": bp.Uniform(-6, 6), "y": bp.Uniform(-5, 40), "w": bp.Uniform(-8, 8)}
    return Known(
        bp.Problem.from_likelihood(log_likelihood, priors), np.log((2 * np.pi) ** 1.5 * 0.005 / (12 * 45 * 16))
    )


def plateau():
    """Half of the prior is impossible, nearly half is one plateau, and the peak has a flat top."""

    def log_likelihood(t):
        in_peak = (np.abs(t - [0.75, 0.3]) < 0.03).all(axis=1)
        return np.where(t[:, 0] < 0.5, -np.inf, np.where(in_peak, 5.0, 0.0))

    problem = bp.Problem.from_likelihood(log_likelihood, {"x": bp.Uniform(0, 1), "y": bp.Uniform(0, 1)})
    return Known(problem, np.log(0.5 + 0.06**2 * np.expm1(5)))


def discrete():
    """Which of 20 bins holds an excess."""
    counts = np.random.default_rng(3).poisson(np.where(np.arange(20) == 12, 32, 20))

    def predict(t):
        return t[:, 2:] + t[:, 1:2] * np.eye(20)[t[:, 0].astype(int)]

    priors = {"bin": stats.randint(0, 20), "excess": bp.Uniform(0, 60), "level": bp.Uniform(10, 30)}
    grid = np.meshgrid(np.arange(20), _midpoints(0, 60, 120), _midpoints(10, 30, 80), indexing="ij")
    values = _poisson(counts, predict(np.stack(grid, axis=-1).reshape(-1, 3)))
    return Known(bp.Problem.from_counts(counts, predict, priors), special.logsumexp(values) - np.log(values.size))


def many_parameters(d):
    """Half are rates with from 0 to 1000 counts and flat priors, and half are a strongly correlated Gaussian."""
    rng, half = np.random.default_rng(d), d // 2
    counts = np.round(np.append(0, np.geomspace(1, 1000, half - 1)))
    tops = 10 * counts + 20
    rotation = np.linalg.qr(rng.standard_normal((half, half)))[0]
    covariance = rotation * np.geomspace(0.01, 1, half) ** 2 @ rotation.T
    peak = stats.multivariate_normal(rng.standard_normal(half), covariance)
    whitening, height = np.linalg.inv(np.linalg.cholesky(covariance)).T, peak.logpdf(peak.mean)

    def log_likelihood(t):
        return _poisson(counts, t[:, :half]) + height - 0.5 * (((t[:, half:] - peak.mean) @ whitening) ** 2).sum(axis=1)

    priors = {f"rate_{i}": bp.Uniform(0, top) for i, top in enumerate(tops)}
    priors |= {f"x_{i}": bp.Gaussian(0, 2) for i in range(half)}
    rates = np.log(special.gammainc(counts + 1, tops) / tops).sum()
    rest = stats.multivariate_normal(np.zeros(half), covariance + 4 * np.eye(half)).logpdf(peak.mean)
    return Known(bp.Problem.from_likelihood(log_likelihood, priors), rates + rest)


HARD_PROBLEMS = {
    "thin or Compton-thick": thin_or_thick,
    "free redshift": free_redshift,
    "narrow line": narrow_line,
    "peak on a prior limit": on_a_limit,
    "curved degeneracy": curved_degeneracy,
    "plateau": plateau,
    "a million counts": million_counts,
    "discrete parameter": discrete,
    **{f"{d} parameters": functools.partial(many_parameters, d) for d in (10, 20, 30)},
}
