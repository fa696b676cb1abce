import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from tests.selection.worked_examples import (
    assert_agrees,
    assert_value,
    example_p,
    gamma_example,
    line_on_continuum,
    normal_mean,
    row,
)


def assert_refused(entry, reason):
    assert entry["value"] is np.ma.masked
    assert reason in entry["note"]


def test_criteria_of_the_gamma_model():
    table = gamma_example().criteria()
    quoted = {"evidence": -16.3308, "grid": -16.3308, "Laplace": -16.3336, "AIC": 31.8443, "BIC": 31.9237}
    for method, value in (quoted | {"DIC": 31.7233, "WAIC": 31.5185, "WBIC": 15.8409}).items():
        assert_value(row(table, method), value, largest_error=0.12, slack=2e-4)
    for method, parameters in {"DIC": 0.9385, "WAIC": 0.6654}.items():
        assert row(table, method)["parameters"] == pytest.approx(parameters, abs=2 * row(table, method)["error"])


@pytest.mark.parametrize(("points", "factor"), [(16, 25.8171), (64, 25.8068), (256, 25.8062)])
def test_grids_of_a_given_size(points, factor):
    found = row(example_p()["H1"].criteria(grid_points=points), "grid")["value"]
    assert np.exp(found - example_p()["H0"].log_evidence) == pytest.approx(factor, abs=1e-4)


def test_a_grid_that_misses_the_peak_is_refused():
    result = example_p(limit=1e5)["H1"]
    assert_refused(row(result.criteria(grid_points=256), "grid"), "resolve")
    assert_value(row(result.criteria(), "grid"), np.log(0.00535031) - 6.28391, slack=0.002)


@pytest.mark.parametrize(("counts", "exact"), [((2, 3, 7), -7.45947), ((0, 0, 0), -1.38946)])
def test_the_marginal_over_a_normalisation(counts, exact):
    problem = bp.Problem.from_counts(counts, lambda theta: theta * [1, 2, 3], {"norm": bp.LogUniform(0.01, 100)})
    table = bp.fit(problem, 1, 1).criteria()
    assert_value(row(table, "evidence"), exact)
    assert_value(row(table, "grid"), exact, slack=0.002)


def test_a_peak_on_the_boundary_gets_reasons_in_place_of_numbers():
    table = example_p(10).second_opinions(n=10)
    assert_value(row(table, "evidence"), np.log(0.2330))
    for method in ("Laplace", "AIC", "BIC", "DIC"):
        assert_refused(row(table, method), "limits of rate")


def test_two_peaks_are_not_one_gaussian():
    problem = bp.Problem.from_likelihood(lambda t: stats.norm.logpdf(np.abs(t[:, 0]), 2, 0.2), {"x": bp.Uniform(-9, 9)})
    table = bp.fit(problem, 1, 1).criteria()
    assert_refused(row(table, "Laplace"), "Gaussian")
    assert_refused(row(table, "WAIC"), "Poisson")
    assert_refused(row(table, "WBIC"), "n=")
    assert_value(row(table, "grid"), np.log(2 / 18), slack=0.002)


def test_laplace_is_exact_for_a_correlated_gaussian():
    density = stats.multivariate_normal([1, -2, 0.5], np.array([[1, 0.9, 0], [0.9, 1, 0.2], [0, 0.2, 1]]) / 100)
    priors = dict.fromkeys("abc", bp.Uniform(-5, 5))
    table = bp.fit(bp.Problem.from_likelihood(lambda t: np.atleast_1d(density.logpdf(t)), priors), 1, 1).criteria(n=50)
    for method in ("Laplace", "grid"):
        assert_value(row(table, method), -3 * np.log(10), slack=0.005)
    assert_value(row(table, "AIC"), 6 - 2 * density.logpdf(density.mean), slack=0.002)


@pytest.mark.parametrize(("counts", "b01"), [(20, 0.0387505), (12, 2.39529)])
def test_savage_dickey_on_a_boundary(counts, b01):
    assert_value(row(example_p(counts).second_opinions(), "Savage-Dickey"), -np.log(b01))


def test_savage_dickey_with_a_place_that_the_null_leaves_undefined():
    comparison = line_on_continuum()
    found = np.array(
        [tuple(row(comparison.second_opinions(seed=s), "Savage-Dickey")["value", "error"]) for s in range(4)]
    )
    exact = row(comparison.strength("line", "flat"), "trotta")["value"]
    assert_agrees(found[:, 0].mean(), found[:, 1].mean() / 1.5, exact, largest_error=0.1)


def test_savage_dickey_knows_its_limits():
    def opinion(comparison, **options):
        return row(comparison.second_opinions(**options), "Savage-Dickey")

    assert_refused(opinion(example_p(prior=bp.LogUniform(0.01, 20))), "do not include the null")
    assert_refused(opinion(example_p(), nested_at={"rate": 3}), "do not include the null")
    assert_refused(opinion(line_on_continuum(70)), "tail")


def test_posterior_bayes_factor_and_likelihood_ratio():
    table = normal_mean(0.4, bp.Uniform(-10, 10), 0.2).second_opinions(ratios=[1, 0.3, 0.1, 0.191393])
    assert_value(row(table, "posterior Bayes factor"), -np.log(0.191393))
    for found, chance in zip(table[-4:], (0.9545, 0.792967, 0, 0.594904), strict=True):
        assert_value(found, chance, largest_error=0.012)
    table = example_p().second_opinions(ratios=[0.1])
    assert_value(row(table, "posterior Bayes factor"), -np.log(0.028787))
    assert_value(table[-1], 0.9567, largest_error=0.005)


def test_a_file_without_its_function_gives_what_it_can(tmp_path):
    example_p().save(tmp_path / "p.h5")
    table = bp.load(tmp_path / "p.h5").second_opinions()
    assert_refused(row(table, "Laplace"), "problem=")
    assert_value(row(table, "posterior Bayes factor"), -np.log(0.028787))
