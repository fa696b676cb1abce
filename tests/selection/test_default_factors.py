import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from tests.selection.worked_examples import assert_factor, example_p, normal_mean, row


@pytest.mark.parametrize("limit", [1000, 1e5])
def test_fractional_factors_forget_the_range(limit):
    table = example_p(limit=limit).default_bayes_factors(fractions=[0.05, 0.1, 0.25], n=20)
    for found, factor in zip(table[table["method"] == "fractional"], (8.91719, 10.7006, 9.32708), strict=True):
        assert_factor(found, factor)
    assert table["range_free"].all()


@pytest.mark.parametrize(("photons", "factor"), [(0, 53.5031), (2, 10.7006), (4, 0.823125)])
def test_partial_factors(photons, factor):
    assert_factor(example_p(limit=1000).partial_bayes_factor([photons], 0.1)[0], factor)


def test_intrinsic_factors():
    table = example_p(limit=1000).default_bayes_factors(fractions=0.1, n=2000)
    for average, factor in {"arithmetic": 17.4989, "geometric": 8.63587, "median": 10.7006}.items():
        assert_factor(row(table, f"intrinsic, {average}"), factor)


@pytest.mark.parametrize(("counts", "background", "factor"), [(20, 10.0, 14.0008), (7, 1.2, 1 / 0.00750594)])
def test_expected_posterior_priors_from_one_photon(counts, background, factor):
    comparison = example_p(counts, prior=stats.loguniform(background, 1e4, loc=-background), background=background)
    assert_factor(row(comparison.default_bayes_factors(fractions=1 / counts, n=2000), "expected posterior"), factor)


@pytest.mark.parametrize("prior", [bp.Uniform(0, 20), bp.LogUniform(1e-4, 1e3)])
def test_a_range_that_training_does_not_cure_is_named(prior):
    table = example_p(prior=prior).default_bayes_factors(n=20)
    assert not table["range_free"].any()
    assert all("rate" in note for note in table["note"])


def test_a_reweighted_result_can_be_tempered():
    narrowed = example_p(limit=1e5).reweight({"rate": bp.Uniform(0, 1000)})
    assert_factor(narrowed.default_bayes_factors(fractions=0.1, n=20)[0], 10.7006)


def test_a_plain_likelihood_has_a_fractional_factor_only():
    comparison = normal_mean(3, bp.Uniform(-100, 100))
    table = comparison.default_bayes_factors(fractions=0.1)
    assert_factor(table[0], np.sqrt(0.1) * np.exp(0.9 * 9 / 2))
    assert table["log_bayes_factor"].mask[1:].all()
    with pytest.raises(bp.InputError, match="fractions="):
        comparison.default_bayes_factors()


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.default_bayes_factors(fractions=1),
        lambda c: c.default_bayes_factors(n=1),
        lambda c: c.partial_bayes_factor([21], 0.1),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(bp.InputError):
        call(example_p())
