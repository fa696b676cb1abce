from dataclasses import replace

import numpy as np
import pytest
import sherpa
from scipy import special, stats

import bxa_plus as bp
from tests.selection.worked_examples import (
    assert_agrees,
    assert_factor,
    assert_value,
    exact_p,
    example_p,
    normal_mean,
    row,
)

LOSS = {"claim": {"H0": 10, "H1": 0}, "keep quiet": {"H0": 0, "H1": 1}}


def test_the_three_scales():
    table = example_p().strength()
    assert list(table["verdict"]) == ["strong", "strong", "moderate"]
    for found, value in zip(table, (1.412, 6.501, 3.251), strict=True):
        assert_value(found, value, slack=1e-3)
    assert set(example_p().strength("H0", "H1")["favours"]) == {"H1"}


def test_a_verdict_on_an_edge_is_undecided():
    null, result = example_p().values()
    on_edge = replace(result, evidence=replace(result.evidence, log_evidence=null.log_evidence + 2.501))
    assert row(bp.compare([null, on_edge]).strength(), "trotta")["verdict"] == "undecided: weak or moderate"


@pytest.mark.parametrize(
    ("priors", "chance"), [(None, 0.962695), ({"H0": 9, "H1": 1}, 0.741425), ({"H0": 1, "H1": 0}, 0)]
)
def test_model_priors(priors, chance):
    assert_agrees(*row(example_p().probabilities(priors), "H1")["probability", "probability_error"], chance)


def test_the_split_into_fit_and_penalty():
    table = example_p()["H1"].occam()
    assert_value(row(table, "log_occam_factor"), np.log(0.542086))
    assert_value(row(table, "information"), 0.199135)
    assert_value(row(example_p(5)["H1"].occam(), "best_log_likelihood"), stats.poisson.logpmf(5, 10))


def test_information_on_each_parameter():
    priors = dict.fromkeys(("sharp", "mild", "unseen"), bp.Gaussian(0, 1))
    problem = bp.Problem.from_likelihood(lambda t: stats.norm.logpdf(t[:, :2], [2, 0], [0.01, 1]).sum(axis=1), priors)
    variance = np.array([1 / 10_001, 0.5, 1])
    exact = (variance + np.array([2e4 * variance[0], 0, 0]) ** 2 - 1 - np.log(variance)) / 2
    table = bp.fit(problem, 1, 1).information_gain()
    assert_agrees(table["nats"], table["nats_error"], exact, largest_error=0.02, slack=0.01)


def test_the_odds_of_a_region():
    found = example_p()["H1"].region_odds(lambda p: p["rate"] > 5)[0]
    assert_agrees(found["probability"], found["probability_error"], 0.915502, largest_error=0.01)
    assert found["log_prior_odds"] == pytest.approx(np.log(3), abs=0.001)
    assert_factor(found, 3.61152, largest_error=0.07)


def test_a_region_without_samples_is_fitted_by_itself():
    found = example_p(60, 100)["H1"].region_odds(lambda p: p["rate"] > 5)[0]
    assert_factor(found, np.exp(exact_p(5, 100, 60) - exact_p(0, 5, 60)))


def test_a_model_average_has_mass_at_zero():
    found = example_p().average("rate", absent=0)[0]
    assert_agrees(found["mean"], found["mean_error"], 10.2061, largest_error=0.12)
    assert found["sd"] == pytest.approx(4.46007, abs=4 * found["mean_error"])
    assert found["probability_absent"] == pytest.approx(0.037305, rel=4 * example_p()["H1"].log_evidence_error)
    assert example_p().average("rate", absent=0, level=0.95)["lower"][0] == 0
    alone = example_p().average("rate", {"H0": 0, "H1": 1}, absent=0)[0]
    assert_agrees(alone["mean"], alone["mean_error"], 10.6016, largest_error=0.12)


def test_fluxes_and_luminosities_are_averaged_with_their_units(ui):
    ui.load_pha(f"{sherpa.__path__[0]}/astro/datastack/tests/data/3c273.pi")
    ui.notice(0.5, 8)
    comparison = bp.compare(bp.agn.problems(["powerlaw", "wabs"], redshift=0.158, galactic_nh=1.7e20), 1, 1)
    for quantity in (lambda r: r.flux(0.5, 2), lambda r: r.luminosity(2, 10)):
        means = [quantity(result).mean() for result in comparison.values()]
        found = comparison.average(quantity)["mean"]
        assert found.unit == means[0].unit
        assert found[0] / (comparison.table["probability"] @ [mean.value for mean in means]) == pytest.approx(1)
    assert comparison.average("log_luminosity")["median"][0] > 43


def test_the_decision_rule_and_its_risk():
    risk = 0
    for counts in range(60):
        comparison = example_p(counts)
        table = comparison.decide(LOSS)
        assert (table.meta["best"] == "claim") == (counts >= 19)
        risk += np.exp(special.logsumexp(comparison.table["log_evidence"], b=0.5)) * table["expected_loss"].min()
    assert risk == pytest.approx(0.260398, abs=0.002)


def count_fit(counts, prior):
    return bp.fit(bp.Problem.from_counts([counts], lambda theta: theta, {"rate": prior}), 1, 1)


@pytest.mark.parametrize(("counts", "ratio", "conflict"), [((20, 22), 2.43626, False), ((10, 30), 0.0197842, True)])
def test_compatibility_of_two_counts(counts, ratio, conflict):
    table = bp.selection.compatibility(*(count_fit(each, stats.gamma(2, scale=10)) for each in counts))
    assert_value(row(table, "log_ratio"), np.log(ratio))
    assert row(table, "p_value")["value"] < 0.02 if conflict else row(table, "p_value")["value"] > 0.5


def test_the_p_value_of_compatibility_is_that_of_the_binomial():
    table = bp.selection.compatibility(*(count_fit(each, bp.LogUniform(1, 1e4)) for each in (400, 440)), n=1000)
    assert_value(row(table, "p_value"), stats.binomtest(400, 840).pvalue, largest_error=0.015, slack=0.01)


@pytest.mark.parametrize(("width", "ratio"), [(10, 0.0146304), (1000, 1.36505)])
def test_suspiciousness_sees_the_conflict_that_a_wide_prior_hides(width, ratio):
    table = bp.selection.compatibility(*(normal_mean(value, bp.Gaussian(0, width))["H1"] for value in (2.5, -2.5)))
    assert_value(row(table, "log_ratio"), np.log(ratio))
    assert_value(row(table, "suspiciousness"), 0.5 - 6.25, slack=0.01)


@pytest.mark.parametrize(("mean", "chance"), [(0.25, 0.119203), (1, 0.00033535)])
def test_conditional_errors(mean, chance):
    def model(centre):
        def log_likelihood(theta, data=(mean,)):
            return np.full(len(theta), -2 * (data[0] - centre) ** 2)

        return bp.Problem.from_likelihood(log_likelihood, {}, lambda t, rng: rng.normal(centre, 0.5, (len(t), 1)))

    calibration = bp.calibrate(
        bp.compare({"H0": model(-1), "H1": model(1)}, 1, 1), n=2000, truth="prior", seed=1, workers=1
    )
    found = calibration.conditional_error("H0", "H1")
    assert found.decision == "alternative"
    assert found.error == pytest.approx(chance, rel=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.probabilities({"H1": 1}),
        lambda c: c.probabilities({"H0": -1, "H1": 2}),
        lambda c: c.average("rate"),
        lambda c: c.average("other", absent=0),
        lambda c: c.decide({"claim": {"H0": 1}}),
        lambda c: c["H1"].region_odds(lambda p: p["rate"] > 50),
        lambda c: c["H1"].region_odds(lambda p: p["other"] > 5),
        lambda c: c["H1"].region_odds(lambda p: p["rate"]),
        lambda c: bp.selection.compatibility(c["H1"], c["H1"]),
        lambda c: bp.selection.compatibility(c["H1"], example_p(12, 50)["H1"]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(bp.InputError):
        call(example_p())
