"""Small problems with known answers. In example P, y ~ Poisson(10 + rate), and the null has no rate."""

import functools

import numpy as np
import pytest
from scipy import special, stats

import bxa_plus as bp

GAMMA_COUNTS = [3, 5, 2, 4, 6, 1, 4, 3]


@functools.cache
def example_p(counts=20, limit=20, prior=None, background=10.0):
    null = bp.Problem.from_counts([counts], lambda theta: np.full((len(theta), 1), background), {})
    priors = {"rate": prior or bp.Uniform(0, limit)}
    alternative = bp.Problem.from_counts([counts], lambda theta: background + theta, priors)
    return bp.compare({"H0": null, "H1": alternative}, seed=1, workers=1)


def exact_p(lo, hi, counts=20):
    """ln B10 for a rate that is uniform from lo to hi."""
    mass = special.gammainc(counts + 1, 10 + hi) - special.gammainc(counts + 1, 10 + lo)
    return np.log(mass / (hi - lo)) - stats.poisson.logpmf(counts, 10)


@functools.cache
def normal_mean(value, prior, sd=1.0):
    null = bp.Problem.from_likelihood(lambda theta: np.full(len(theta), stats.norm.logpdf(value, 0, sd)), {})
    alternative = bp.Problem.from_likelihood(lambda theta: stats.norm.logpdf(value, theta[:, 0], sd), {"mean": prior})
    return bp.compare({"H0": null, "H1": alternative}, seed=1, workers=1)


@functools.cache
def gamma_example():
    priors = {"rate": stats.gamma(2, scale=2)}
    return bp.fit(bp.Problem.from_counts(GAMMA_COUNTS, lambda theta: np.repeat(theta, 8, 1), priors), seed=1, workers=1)


@functools.cache
def line_on_continuum(excess=18):
    """A line of free strength and place on a flat continuum of free level."""
    x = np.arange(30.0)

    def predict(theta):
        level, strength, place = theta.T[..., None]
        return level + strength * np.exp(-0.5 * ((x - place) / 1.5) ** 2) / (1.5 * np.sqrt(2 * np.pi))

    counts = np.random.default_rng(3).poisson(predict(np.array([[8.0, excess, 12]]))[0])
    priors = {"level": bp.Uniform(4, 14), "strength": bp.Uniform(0, 60), "place": bp.Uniform(3, 27)}
    null = bp.Problem.from_counts(counts, lambda theta: np.repeat(theta, 30, 1), {"level": priors["level"]})
    return bp.compare({"flat": null, "line": bp.Problem.from_counts(counts, predict, priors)}, seed=1, workers=1)


def row(table, label, column=0):
    (found,) = table[table.columns[column] == label]
    return found


def assert_agrees(value, error, truth, largest_error=0.06, slack=1e-4):
    """Within four standard deviations, which must themselves be small enough for the check to mean something."""
    assert not any(map(np.ma.is_masked, (value, error, truth)))
    assert np.max(error) <= largest_error
    assert np.asarray(value) == pytest.approx(truth, abs=4 * np.max(error) + slack)


def assert_factor(entry, factor, **options):
    assert_agrees(entry["log_bayes_factor"], entry["log_bayes_factor_error"], np.log(factor), **options)


def assert_value(entry, truth, **options):
    assert_agrees(entry["value"], entry["error"], truth, **options)


def log_factor(comparison):
    return tuple(row(comparison.strength("H1", "H0"), "trotta")["value", "error"])
