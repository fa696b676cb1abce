"""Every real data set: ln L against calc_stat, and the reference evidences."""

import numpy as np
import pytest

import bxa_plus as bp
from tests.benchmarks.baseline import REFERENCE_EVIDENCES, reference_session
from tests.spectra import assert_matches_sherpa, power_law

pytestmark = pytest.mark.filterwarnings("ignore:The minimum ENERG_LO")

FIELD = "P0760940101PNS003SRSPEC0003.FTZ"
SWIFT_RMF = "swxpc0to12s6_20130101v014.rmf.gz"
# Spectra, then the files that the header does not lead to, and the band.
SPECTRA = {
    "chandra-cdfs-179": (["179.pi"], {}, (0.5, 8)),
    "chandra-joint": (["obs1.pi", "obs2.pi"], {}, (0.5, 7)),
    "xmm-pn": (["pn_spec.fits"], {"arf": "pn.arf", "rmf": "pn.rmf", "bkg": "pn_backspec.fits"}, (0.5, 8)),
    "xmm-field": ([FIELD], {"rmf": "epn_e3_ef20_sdY6_v19.0.rmf"}, (0.5, 8)),
    "swift-xrt": (["interval0pc.pi"], {"rmf": SWIFT_RMF}, (0.3, 10)),
    "swift-xrt/.": (["target_sr.pha"], {"arf": "target_sr.arf", "rmf": SWIFT_RMF}, (0.3, 10)),
    "asca-sis": (["sis0.pha"], {"arf": "sis0.arf", "rmf": "sis0.rmf"}, (0.6, 9)),
    "hxmt": (["P011160506306_HE_TOTAL.fits"], {"rmf": "P011160506306_HE_RSP.fits"}, (28, 200)),
}


def load(ui, real_data, folder):
    spectra, companions, band = SPECTRA[folder]
    absorber, (model, priors) = bp.Wabs("absorber"), power_law(ui)
    for data_id, name in enumerate(spectra, 1):
        ui.load_pha(data_id, str(real_data / folder / name))
        for kind, companion in companions.items():
            getattr(ui, f"load_{kind}")(data_id, str(real_data / folder / companion))
        ui.set_analysis(data_id, "energy")
        ui.set_source(data_id, absorber * model)
    ui.notice(*band)
    ui.set_stat("cstat")
    return priors | {model.ampl: bp.LogUniform(1e-8, 1e3), absorber.nH: bp.LogUniform(1e-3, 10)}


@pytest.mark.parametrize("folder", SPECTRA)
def test_the_likelihood_matches_sherpa(ui, real_data, folder):
    priors = load(ui, real_data, folder)
    assert_matches_sherpa(ui, priors)
    if ui.get_data().background_ids:
        ui.set_stat("wstat")
        assert_matches_sherpa(ui, priors)


def test_a_rate_spectrum_with_gaussian_errors_is_refused(ui, real_data):
    ui.load_pha(str(real_data / "rosat-pspc/xrbg_xspec.pi"))
    ui.load_rmf(str(real_data / "rosat-pspc/pspcc_gain1_256.rsp"))
    ui.set_stat("cstat")
    model, priors = power_law(ui)
    ui.set_source(model)
    with pytest.raises(bp.InputError, match="not Poisson"):
        bp.from_session(priors)


@pytest.mark.parametrize("background", ["auto", "wstat"])
def test_a_background_that_is_a_model_estimate_is_refused(ui, real_data, background):
    priors = load(ui, real_data, "hxmt")
    ui.load_bkg(str(real_data / "hxmt/P011160506306_HE_BKG.fits"))
    with pytest.raises(bp.InputError, match=r"background of data set 1 is not Poisson"):
        bp.from_session(priors, background=background)


def test_counts_in_channels_without_response_are_refused(ui, real_data):
    priors = load(ui, real_data, "chandra-cdfs-179")
    ui.notice()
    with pytest.raises(bp.InputError, match=r"135 counts in .* without response.*notice"):
        bp.from_session(priors)


@pytest.mark.xspec
@pytest.mark.parametrize("model", REFERENCE_EVIDENCES)
def test_the_reference_evidences_with_xspec_models(ui, real_data, model):
    problem = bp.from_session(reference_session(model))
    assert not problem.is_looped
    result = bp.fit(problem, seed=3, workers=1)
    assert result.reliable
    assert result.log_evidence_error < 0.03
    assert result.log_evidence == pytest.approx(REFERENCE_EVIDENCES[model], abs=0.05)


def test_the_reference_evidences_with_our_own_models(ui, real_data):
    load(ui, real_data, "chandra-cdfs-179")
    priors = {"log_norm": bp.Uniform(-8, -2)}
    problems = bp.agn.problems(list(REFERENCE_EVIDENCES), 0.605, 8.8e19, background="wstat", priors=priors)
    table = bp.compare(problems, seed=2, workers=1).table
    np.testing.assert_allclose(table["log_evidence"], list(REFERENCE_EVIDENCES.values()), atol=0.05, rtol=0)
    assert table.meta["profile_likelihood"]
