import numpy as np
import pytest
import sherpa
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bxa_plus as bp
from tests.selection.worked_examples import assert_agrees, exact_p, example_p, log_factor, normal_mean

SPECTRUM = f"{sherpa.__path__[0]}/astro/datastack/tests/data/3c273.pi"


def test_a_narrower_prior_needs_no_new_samples():
    narrowed = example_p(limit=50).reweight({"rate": bp.Uniform(0, 20)})
    assert narrowed["H1"].diagnostics["reweighted"]
    assert_agrees(*log_factor(narrowed), np.log(25.8061))
    assert narrowed["H1"].problem.priors[0].support() == (0, 20)
    assert narrowed["H1"].samples["rate"].max() <= 20
    assert narrowed["H1"].best_fit["rate"] == pytest.approx(10, abs=0.1)


def test_a_wider_prior_never_gives_the_naive_value():
    widened = example_p(limit=5).reweight({"rate": bp.Uniform(0, 50)})
    assert_agrees(*log_factor(widened), np.log(10.7006))
    with pytest.raises(AssertionError):
        assert_agrees(*log_factor(widened), np.log(0.87223))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0, 30), st.floats(0.01, 100))
def test_any_uniform_prior_gives_the_closed_form(lo, width):
    assert_agrees(*log_factor(example_p().reweight({"rate": bp.Uniform(lo, lo + width)})), exact_p(lo, lo + width))


def test_errors_stay_honest_when_reweighting_twice():
    problem, pulls = example_p(limit=50)["H1"].problem, []
    for seed in range(60):
        result = bp.fit(problem, seed, 1).reweight({"rate": bp.Uniform(0, 13)}).reweight({"rate": bp.Uniform(0, 11)})
        pulls.append((result.log_evidence + 6.28391 - exact_p(0, 11)) / result.log_evidence_error)
    assert abs(np.mean(pulls)) < 4 / np.sqrt(60)
    assert abs(np.std(pulls) - 1) < 4 / np.sqrt(120)


def test_a_hole_in_the_old_prior_is_noticed():
    holed = bp.Tabulated([0, 9, 9, 12, 12, 20], [1, 1, 0, 0, 1, 1])
    assert_agrees(*log_factor(example_p(prior=holed).reweight({"rate": bp.Uniform(0, 20)})), np.log(25.8061))


def test_a_peak_that_the_old_prior_hid_is_found():
    def log_likelihood(theta):
        return np.logaddexp(stats.norm.logpdf(theta[:, 0], 0, 0.3), 5 + stats.norm.logpdf(theta[:, 0], 12, 0.5))

    result = bp.fit(bp.Problem.from_likelihood(log_likelihood, {"x": bp.Gaussian(0, 1)}), 1, 1)
    wide = result.reweight({"x": bp.Gaussian(0, 10)})
    exact = np.logaddexp(stats.norm.logpdf(0, 0, np.hypot(10, 0.3)), 5 + stats.norm.logpdf(12, 0, np.hypot(10, 0.5)))
    assert_agrees(wide.log_evidence, wide.log_evidence_error, exact)


def test_a_discrete_prior_is_not_taken_for_a_density():
    exact = special.logsumexp(stats.poisson.logpmf(20, np.arange(15, 25)), b=0.1)
    result = example_p()["H1"].reweight({"rate": stats.randint(5, 15)})
    assert_agrees(result.log_evidence, result.log_evidence_error, exact)


@pytest.mark.parametrize(("width", "b01"), [(1, 0.149057), (10, 0.116731), (100, 1.11146), (89.96, 1)])
def test_lindleys_paradox(width, b01):
    assert_agrees(
        *log_factor(normal_mean(3, bp.Gaussian(0, 10)).reweight({"mean": bp.Gaussian(0, width)})), -np.log(b01)
    )


def test_a_loaded_result_without_its_function_reweights_or_asks_for_it(tmp_path):
    example_p(limit=50)["H1"].save(tmp_path / "wide.h5")
    loaded = bp.load(tmp_path / "wide.h5")
    narrowed = loaded.reweight({"rate": bp.Uniform(0, 20)})
    assert_agrees(narrowed.log_evidence, narrowed.log_evidence_error, -3.03330)
    with pytest.raises(bp.InputError, match="problem="):
        loaded.reweight({"rate": bp.Uniform(0, 60)})
    narrowed.save(tmp_path / "narrow.h5")
    assert bp.load(tmp_path / "narrow.h5", example_p()["H1"].problem).log_evidence == narrowed.log_evidence


def test_sherpa_parameters_keep_their_limits_after_loading(ui, tmp_path):
    ui.load_pha(SPECTRUM)
    ui.notice(0.5, 8)
    ui.set_stat("cstat")
    ui.set_source(power := ui.create_model_component("powlaw1d", "power"))
    power.gamma.min, power.gamma.max = 0, 4
    priors = {power.ampl: bp.LogUniform(1e-5, 1e-3), power.gamma: bp.Uniform(1, 3)}
    bp.fit(bp.from_session(priors), 1, 1).save(tmp_path / "fit.h5")
    loaded = bp.load(tmp_path / "fit.h5")
    for key, prior in (("power.gamma", bp.Uniform(1.5, 2.5)), (power.gamma, bp.Gaussian(2, 3))):
        ours, fresh = loaded.reweight({key: prior}), bp.fit(bp.from_session(priors | {power.gamma: prior}), 2, 1)
        assert_agrees(
            ours.log_evidence, np.hypot(ours.log_evidence_error, fresh.log_evidence_error), fresh.log_evidence
        )
    assert ours.problem.priors[1].support() == (0, 4)
    with pytest.raises(bp.InputError, match="gamma"):
        loaded.reweight({"power.gamma": bp.Uniform(-1, 3)})


@pytest.mark.parametrize("priors", [{"rat": bp.Uniform(0, 1)}, {"rate": 3}, [bp.Uniform(0, 1)]])
@pytest.mark.parametrize("subject", [example_p, lambda: example_p()["H1"]])
def test_bad_priors_are_refused(subject, priors):
    with pytest.raises(bp.InputError):
        subject().reweight(priors)
