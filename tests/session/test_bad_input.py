"""Each kind of bad input names its cause and its cure."""

import numpy as np
import pytest
from scipy import stats
from sherpa.models import Parameter

import bxa_plus as bp
from tests.spectra import load_made_up, made_up_arf, made_up_pha, made_up_rmf, power_law


@pytest.fixture
def priors(ui):
    load_made_up(ui, backgrounds=1)
    model, priors = power_law(ui)
    ui.set_source(model)
    return priors


def _shift_arf(ui):
    arf = made_up_arf(lowest=1.0)
    ui.get_data().set_arf(arf)


def _without_response(ui):
    ui.set_data(made_up_pha())


FAULTS = {
    r"chi2gehrels.*set_stat\('cstat'\)": lambda ui: ui.set_stat("chi2gehrels"),
    r"background-subtracted.*unsubtract": lambda ui: ui.subtract(),
    r"not Poisson data: it holds 0\.5": lambda ui: ui.set_counts(np.full(80, 0.5)),
    r"not Poisson data: it holds -1": lambda ui: ui.set_counts(np.full(80, -1.0)),
    r"no RMF.*load_rmf": _without_response,
    r"80 channels, but its RMF rmf has 64": lambda ui: ui.get_data().set_rmf(made_up_rmf(channels=64)),
    r"do not match in energy: 100 bins": lambda ui: ui.get_data().set_arf(made_up_arf(100)),
    r"do not match in energy: 240 bins": _shift_arf,
    r"leaves no channel.*notice": lambda ui: ui.ignore(),
    r"BACKSCAL = None.*set_backscal": lambda ui: setattr(ui.get_bkg(), "backscal", None),
    r"has a background model, which wstat": lambda ui: (ui.set_stat("wstat"), ui.set_bkg_model("powlaw1d.b")),
    r"no background, which wstat needs": lambda ui: (ui.set_stat("wstat"), ui.get_data().delete_background(1)),
    r"No prior.*line\.fwhm, line\.pos, line\.ampl.*freeze": lambda ui: ui.set_source("pl + gauss1d.line"),
    r"NaN or infinite at each": lambda ui: ui.set_source(np.sqrt(-ui.get_source())),
    r"No data set has a model": lambda ui: ui.delete_model(),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_session(ui, priors, message):
    FAULTS[message](ui)
    with pytest.raises(bp.InputError, match=message):
        bp.from_session(priors)


@pytest.mark.parametrize(
    "prior", [bp.Uniform(-20, 3), bp.Gaussian(30, 1), stats.norm(9, 1), bp.Tabulated([0, 11], [1, 1])]
)
def test_a_prior_outside_the_limits(ui, priors, prior):
    with pytest.raises(bp.InputError, match=r"pl\.gamma.*outside its limits of -10 to 10.*Narrow"):
        bp.from_session(priors | {ui.get_source().gamma: prior})


def test_a_gaussian_is_truncated_to_the_soft_limits(ui, priors):
    gamma = ui.get_source().gamma
    gamma.val, gamma.min, gamma.max = 2, 1.8, 2.3
    problem = bp.from_session(priors | {gamma: bp.Gaussian(2, 0.5)}, background="ignore")
    u = np.linspace(0, 1, 11)
    expected = stats.truncnorm(-0.4, 0.6, 2, 0.5).ppf(u)
    np.testing.assert_allclose(problem.transform(np.column_stack([u, u]))[:, 1], expected)
    with pytest.raises(bp.InputError, match=r"outside its limits of 1\.8 to 2\.3"):
        problem.with_priors({gamma: bp.Uniform(1, 3)})


def test_a_link_that_leaves_the_limits(ui, priors):
    model, shift = ui.get_source(), Parameter("top", "shift", 1)
    model.gamma = 5 * shift
    with pytest.raises(bp.InputError, match=r"take pl\.gamma from .* to 15"):
        bp.from_session({model.ampl: priors[model.ampl], shift: bp.Uniform(0, 3)})
    with pytest.raises(bp.InputError, match=r"pl\.gamma is linked"):
        bp.from_session(priors)


def test_a_column_in_the_wrong_unit(ui, priors):
    absorber = bp.Wabs("absorber")
    ui.set_source(absorber * ui.get_source())
    with pytest.raises(bp.InputError, match=r"absorber\.nH.*10\^22"):
        bp.from_session(priors | {absorber.nH: bp.LogUniform(1e20, 1e24)})
    for typed in (0.0088, 19.9):
        with pytest.raises(bp.InputError, match=r"8\.8e19"):
            bp.agn.problems("wabs", redshift=1, galactic_nh=typed)


def test_wrong_arguments(ui, priors):
    stray = Parameter("stray", "value", 1)
    for message, call in {
        "keys are Sherpa parameters": lambda: bp.from_session({"gamma": bp.Uniform(1, 3)}),
        "not a distribution": lambda: bp.from_session(dict.fromkeys(priors, (1, 3))),
        "stray.value has a prior but is not in": lambda: bp.from_session(priors | {stray: bp.Uniform(0, 1)}),
        "Data set 7 is not loaded": lambda: bp.from_session(priors, ids=[7]),
        "choose from auto": lambda: bp.from_session(priors, background="pca"),
        "write 10% as 0.1": lambda: bp.Smooth(level=10),
    }.items():
        with pytest.raises(bp.InputError, match=message):
            call()


@pytest.mark.parametrize("background", ["ignore", "smooth", "wstat"])
def test_a_spectrum_without_counts_is_valid(ui, priors, background):
    ui.set_counts(np.zeros(80))
    ui.get_bkg().counts = np.zeros(80)
    problem = bp.from_session(priors, background=background)
    result = bp.fit(problem, seed=1, workers=1)
    values = np.exp(
        problem.log_likelihood(problem.transform(np.random.default_rng(0).random((40_000, len(problem.names)))))
    )
    error = np.hypot(result.log_evidence_error, values.std() / values.mean() / 200)
    assert result.reliable
    assert result.log_evidence == pytest.approx(np.log(values.mean()), abs=4 * error)
    assert result.plot_spectrum().axes
