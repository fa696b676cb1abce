"""ln L against Sherpa's calc_stat, for each way of setting up a fit."""

import logging

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats
from sherpa.astro.instrument import RSPModelNoPHA
from sherpa.data import Data1DInt
from sherpa.models import Parameter

import bxa_plus as bp
from tests.spectra import (
    QUASAR,
    assert_matches_sherpa,
    load_made_up,
    made_up_arf,
    made_up_rmf,
    methods,
    power_law,
    sherpa_log_likelihood,
)


def simple(ui, **options):
    data = load_made_up(ui, **options)
    model, priors = power_law(ui)
    ui.set_source(model)
    return data, model, priors


@pytest.mark.parametrize("statistic", ["cash", "cstat", "wstat"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_real_spectrum_under_each_statistic(ui, statistic, grouped):
    ui.load_pha(QUASAR)
    if not grouped:
        ui.ungroup()
    ui.notice(0.5, 7)
    ui.ignore(2, 2.5)
    ui.set_stat(statistic)
    model, priors = power_law(ui)
    ui.set_source(model)
    problem = assert_matches_sherpa(ui, priors)
    theta = np.array([[2e-4, 1.9]])
    constant = 0.0
    if statistic != "wstat":
        n = problem.data
        constant = stats.poisson.logpmf(n, n).sum()
        ui.set_stat("cstat")
    assert problem.log_likelihood(theta) == pytest.approx(sherpa_log_likelihood(ui, priors, theta) + constant, abs=1e-6)


def test_the_comparison_with_sherpa_can_fail(ui):
    _, _, priors = simple(ui)
    problem = bp.from_session(priors)
    ui.set_exposure(1.01e4)
    with pytest.raises(AssertionError):
        assert_matches_sherpa(ui, priors, problem)


def test_a_joint_fit_with_a_cross_calibration_constant(ui):
    _, model, priors = simple(ui)
    load_made_up(ui, "other", seed=1, offset=0)
    scale = ui.create_model_component("scale1d", "scale")
    ui.set_source("other", scale * model)
    ui.notice_id("other", 1, 6)
    problem = assert_matches_sherpa(ui, priors | {scale.c0: bp.Gaussian(1, 0.1, lo=0.5)})
    assert not problem.is_looped
    assert bp.from_session(priors, ids=1).data.size == 80


@pytest.mark.parametrize("backgrounds", [1, 2])
@pytest.mark.parametrize("vector", [False, True])
def test_background_models(ui, backgrounds, vector):
    data, _, priors = simple(ui, backgrounds=backgrounds)
    if vector:
        data.backscal = np.linspace(0.8, 1.3, 80)
        data.areascal = np.linspace(1, 0.7, 80)
        ui.get_bkg().areascal = np.linspace(0.9, 1.1, 80)
    model, more = power_law(ui, "particles")
    for number in data.background_ids:
        ui.set_bkg_model(1, model, bkg_id=number)
    ui.group_counts(10)
    ui.notice(0.7, 8)
    assert not assert_matches_sherpa(ui, priors | more, bp.from_session(priors | more)).is_looped


def test_full_models_with_their_own_responses(ui):
    _, model, priors = simple(ui, backgrounds=1)
    flat = ui.create_model_component("const1d", "flat")
    particles = RSPModelNoPHA(made_up_arf(80, 1e3), made_up_rmf(energies=80, width=0.01), flat)
    scale = ui.create_model_component("scale1d", "scale")
    ui.set_full_model(ui.get_response()(model) + 0.2 * scale * particles)
    ui.set_bkg_full_model(particles)
    priors |= {flat.c0: bp.LogUniform(1e-3, 1), scale.c0: bp.Uniform(0.5, 2)}
    problem = assert_matches_sherpa(ui, priors, bp.from_session(priors))
    assert problem.likelihood.background is None


def test_a_full_model_that_is_not_linear_in_its_response(ui):
    _, model, priors = simple(ui)
    level = ui.create_model_component("scale1d", "level")
    folded = ui.get_response()(model)
    ui.set_full_model(folded / (1 + 0.01 * folded) + level)
    assert_matches_sherpa(ui, priors | {level.c0: bp.Uniform(0, 3)})


@pytest.mark.parametrize("filtered", [False, True])
def test_several_responses(ui, filtered):
    data, model, priors = simple(ui)
    data.set_response(made_up_arf(150, 40), made_up_rmf(energies=150, width=0.3), id=2)
    absorber = bp.Wabs("absorber")
    ui.set_source(absorber * model)
    if filtered:
        ui.notice(1, 6)
    assert_matches_sherpa(ui, priors | {absorber.nH: bp.Uniform(0, 2)})


def test_an_arf_that_is_finer_than_the_rmf(ui):
    data, _, priors = simple(ui)
    data.set_arf(made_up_arf(700))
    assert_matches_sherpa(ui, priors)


@pytest.mark.filterwarnings("ignore:The minimum ENERG_LO")
def test_channels_from_zero_and_energies_from_zero(ui):
    _, _, priors = simple(ui, offset=0, lowest=0.0)
    ui.notice(1, 8)
    assert_matches_sherpa(ui, priors)


@pytest.mark.parametrize("statistic", ["cstat", "wstat"])
def test_bad_channels_with_grouping_and_vector_scales(ui, statistic):
    data, _, priors = simple(ui, backgrounds=1)
    data.backscal, data.areascal = np.linspace(0.8, 1.3, 80), np.linspace(1, 0.7, 80)
    data.grouping = np.where(np.arange(80) % 4, -1, 1)
    data.quality = np.isin(np.arange(80), [5, 12, 30, 31, 32, 33, 79]).astype(int)
    ui.group()
    ui.ignore_bad()
    ui.notice(0.6, 8)
    ui.set_stat(statistic)
    assert_matches_sherpa(ui, priors)


def test_wavelength_analysis(ui):
    _, model, priors = simple(ui)
    absorber = bp.Wabs("absorber")
    ui.set_source(absorber * model)
    ui.set_analysis("wave")
    ui.notice(2, 20)
    priors |= {model.gamma: bp.Uniform(-2, 2), absorber.nH: bp.Uniform(0, 2)}
    assert_matches_sherpa(ui, priors)


def test_links_of_any_depth(ui):
    _, model, _ = simple(ui)
    second = ui.create_model_component("powlaw1d", "second")
    log_norm, middle = Parameter("top", "log_norm", -4, -8, 0), Parameter("top", "middle", 1e-4, 0, 1)
    middle.link = 10**log_norm
    model.ampl, second.ampl, second.gamma = middle, 0.1 * model.ampl, np.sqrt(model.gamma) - 1
    ui.set_source(model + second + 0.5 * model)
    problem = assert_matches_sherpa(ui, {log_norm: bp.Uniform(-6, -2), model.gamma: bp.Uniform(0.5, 3)})
    assert problem.names == ("top.log_norm", "pl.gamma")


def test_convolution_and_regrid(ui):
    _, model, priors = simple(ui)
    line = ui.create_model_component("gauss1d", "line")
    line.pos, line.fwhm = 3, 0.3
    kernel = ui.create_model_component("gauss1d", "kernel")
    ui.load_conv("blur", kernel)
    ui.freeze(line.pos, line.fwhm, kernel)
    fine = np.linspace(0.3, 9, 481)
    ui.set_source(model.regrid(fine[:-1], fine[1:]) + ui.get_model_component("blur")(line))
    assert_matches_sherpa(ui, priors | {line.ampl: bp.Uniform(0, 1e-4)})


def test_pile_up(ui):
    ui.load_pha(QUASAR)
    ui.notice(0.5, 7)
    ui.set_stat("cstat")
    model, priors = power_law(ui)
    pileup = ui.create_model_component("jdpileup", "pileup")
    pileup.f.freeze()
    pileup.nterms = 3
    ui.set_source(model)
    ui.set_pileup_model(pileup)
    assert_matches_sherpa(ui, priors | {pileup.alpha: bp.Uniform(0.1, 0.9)}, posterior=False)


def test_a_constant_brings_in_the_bin_width_and_says_so(ui, caplog):
    _, model, priors = simple(ui)
    factor = ui.create_model_component("const1d", "factor")
    ui.set_source(factor * model)
    with caplog.at_level(logging.WARNING, "bxa_plus"):
        assert_matches_sherpa(ui, priors | {factor.c0: bp.Uniform(10, 50)}, posterior=False)
    assert "bin width" in caplog.text


def test_negative_predictions_are_truncated_as_in_sherpa(ui):
    _, model, priors = simple(ui)
    level = ui.create_model_component("const1d", "level")
    ui.set_source(model - level)
    assert_matches_sherpa(ui, priors | {level.c0: bp.Uniform(0, 1e-4)})


def test_a_histogram_without_a_response(ui):
    edges = np.linspace(1, 5, 21)
    ui.set_data(Data1DInt("histogram", edges[:-1], edges[1:], np.random.default_rng(0).poisson(20 / edges[1:])))
    ui.set_stat("cash")
    model, priors = power_law(ui)
    ui.set_source(model)
    ui.notice(1.5, 4.5)
    assert_matches_sherpa(ui, priors | {model.ampl: bp.Uniform(10, 300)})


def test_a_frozen_model_has_its_likelihood_as_its_evidence(ui):
    _, model, _ = simple(ui)
    model.ampl = 1e-4
    ui.freeze(model)
    problem = bp.from_session({})
    result = bp.fit(problem)
    expected = -ui.calc_stat() / 2 + stats.poisson.logpmf(problem.data, problem.data).sum()
    assert (result.log_evidence, result.log_evidence_error) == (pytest.approx(expected), 0)
    assert "ln Z" in str(result)


def _leaf(kind):
    """A positive component, and priors for its free parameters."""
    from sherpa.astro.models import Edge
    from sherpa.models import Gauss1D, PowLaw1D, Scale1D

    model = {"power": PowLaw1D, "line": Gauss1D, "edge": Edge, "scale": Scale1D, "wabs": bp.Wabs}[kind]()
    if kind == "power":
        return model, {model.ampl: bp.LogUniform(1e-3, 1), model.gamma: bp.Gaussian(1.5, 0.3)}
    if kind == "line":
        model.fwhm = 3
        model.fwhm.freeze()
        return model, {model.pos: bp.Uniform(2, 6), model.ampl: bp.LogUniform(1e-3, 1)}
    if kind == "edge":
        model.thresh, model.integrate = 2.5, False
        model.thresh.freeze()
        model.space.freeze()
        return model, {model.abs: bp.Uniform(0, 3)}
    return model, {model.pars[0]: bp.Uniform(0.1, 2)}


TREES = st.recursive(
    st.sampled_from(["power", "line", "edge", "scale", "wabs", "frozen power", "repeat"]),
    lambda inner: st.tuples(st.sampled_from(["add", "multiply", "maximum", "hypot", "sqrt", "damp"]), inner, inner),
    max_leaves=5,
)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(TREES)
def test_random_expression_trees(ui, tree):
    ui.clean()
    load_made_up(ui)
    priors, made = {}, []

    def build(node):
        if node == "repeat" and made:
            return made[0]
        if isinstance(node, str):
            model, own = _leaf("power" if " " in node or node == "repeat" else node)
            model.freeze() if " " in node else priors.update(own)
            made.append(model)
            return model
        name, left, right = node[0], build(node[1]), build(node[2])
        if name == "sqrt":
            return np.sqrt(left * right)
        return left * np.exp(-right) if name == "damp" else getattr(np, name)(left, right)

    ui.set_source(1e-4 * build(tree))
    problem = assert_matches_sherpa(ui, priors, posterior=False)
    assert len(set(problem.names)) == len(priors)
    assert "power" not in "".join(name for name, method in methods(problem).items() if "loop" in method)
