"""Priors against SciPy's distributions, far tails included."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bxa_plus as bp
from bxa_plus.priors import JointPrior, as_prior

U = np.concatenate([[1e-12, 1e-6], np.linspace(0.01, 0.99, 30), [1 - 1e-6]])
PAIRS = [
    (bp.Uniform(-3, 5), stats.uniform(-3, 8)),
    (bp.LogUniform(1e-9, 1e2), stats.loguniform(1e-9, 1e2)),
    (bp.Gaussian(2, 0.3), stats.norm(2, 0.3)),
    (bp.Gaussian(1.95, 0.15, 1, 3), stats.truncnorm(-0.95 / 0.15, 7, 1.95, 0.15)),
    (bp.Gaussian(0, 1, 9, 11), stats.truncnorm(9, 11)),
    (bp.Gaussian(0, 1, hi=-20), stats.truncnorm(-np.inf, -20)),
    (bp.Tabulated([1, 2, 5], [0, 7, 0]), stats.triang(0.25, 1, 4)),
    (
        bp.Tabulated.from_cdf([0, 1, 2, 4], [0, 0.5, 0.5, 1]),
        stats.rv_histogram(([2, 0, 1], [0, 1, 2, 4]), density=True),
    ),
    (as_prior(stats.gamma(2, scale=3), "x"), stats.gamma(2, scale=3)),
]


@pytest.mark.parametrize(("prior", "reference"), PAIRS, ids=lambda value: type(value).__name__)
def test_a_prior_follows_its_distribution(prior, reference):
    x = reference.ppf(U)
    np.testing.assert_allclose(prior.ppf(U), x, rtol=1e-8, atol=1e-13)
    np.testing.assert_allclose(prior.cdf(x[1:]), U[1:], rtol=1e-6)
    np.testing.assert_allclose(prior.logpdf(x), reference.logpdf(x), rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(prior.from_normal(special.ndtri(U)), x, rtol=1e-7, atol=1e-13)
    joint = JointPrior([bp.LogUniform(1, 2), prior])
    np.testing.assert_allclose(joint.ppf(np.column_stack([U, U]))[:, 1], x, rtol=1e-8, atol=1e-13)
    lo, hi = prior.support()
    assert lo <= prior.ppf(0.0) < prior.ppf(1.0) <= hi
    assert prior.logpdf(lo - 1) == -np.inf


def test_the_far_upper_tail_is_resolved():
    z = np.array([9.0, 12.0])
    np.testing.assert_allclose(
        bp.Gaussian(1, 2, -3).from_normal(z), 1 + 2 * stats.norm.isf(special.ndtr(-z) * special.ndtr(2))
    )
    np.testing.assert_allclose(as_prior(stats.expon(), "x").from_normal(z), -special.log_ndtr(-z))


def test_discrete_and_new_style_scipy_distributions():
    die = as_prior(stats.randint(1, 7), "die")
    assert die.from_normal(np.array([-40, -0.1, 0.1, 40])).tolist() == [1, 3, 4, 6]
    assert die.logpdf(3) == pytest.approx(-np.log(6))
    normal = as_prior(stats.Normal(mu=1, sigma=2), "x")
    np.testing.assert_allclose(normal.from_normal(np.array([-1.0, 2.0])), [-1, 5])
    assert normal.logpdf(1.0) == pytest.approx(stats.norm.logpdf(0, 0, 2))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=12).filter(any), st.integers(0, 100))
def test_any_table_is_inverted_and_normalised(density, seed):
    x = np.cumsum(np.random.default_rng(seed).uniform(0.1, 2, len(density)))
    prior = bp.Tabulated(x, density)
    np.testing.assert_allclose(prior.cdf(prior.ppf(U)), U, atol=1e-12)
    fine = np.linspace(x[0], x[-1], 20_001)
    assert np.exp(prior.logpdf((fine[1:] + fine[:-1]) / 2)).mean() * np.ptp(x) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bp.Uniform(3, 1), "lower one first"),
        (lambda: bp.Uniform(0, 3.4028235e38), "finite limits"),
        (lambda: bp.Uniform(0, np.nan), "finite limits"),
        (lambda: bp.LogUniform(-8, -2), "not logarithms"),
        (lambda: bp.Gaussian(1, 0), "positive sd"),
        (lambda: bp.Gaussian(1, 1, 2, 2), "lo below hi"),
        (lambda: bp.Tabulated([2, 1], [1, 1]), "ascending"),
        (lambda: bp.Tabulated([1, 2], [0, 0]), "somewhere positive"),
        (lambda: bp.Tabulated.from_cdf([1, 2, 3], [0, 1, 0.5]), "never falls"),
        (lambda: as_prior(stats.norm(0, -1), "x"), "for x has invalid"),
        (lambda: as_prior(stats.gamma, "x"), "frozen"),
    ],
)
def test_an_improper_prior_is_refused(make, message):
    with pytest.raises(bp.InputError, match=message):
        make()
