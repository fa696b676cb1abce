"""The named models: their conventions, their derived quantities and their life in Sherpa."""

import pickle

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Planck18

import bxa_plus as bp
from tests.agn.sources import build, observed, point

EVERYTHING = "torus+pexmon+scattering+mirror+softexcess"
EDGES = np.geomspace(0.2, 20, 1500)
BINS = EDGES[:-1], EDGES[1:]
ERG = 1.602176634e-9


def spectrum(model, redshift=2.0, **values):
    return bp.agn.source(model, redshift, 0, **{"log_norm": 0, "gamma": 1.8} | values)(*BINS)


def test_all_is_the_ten_models_and_names_compose():
    assert len(set(bp.agn.model_names("all"))) == 10
    names = bp.agn.model_names([" Sphere + Mirror ", "wabs, all"])
    assert names[:3] == ["sphere+mirror", "wabs", "powerlaw"]
    assert len(names) == 11


@pytest.mark.parametrize("name", ["tours", "wabs+", "wabs+torus", "scattering", "", [], "uxclumpy", 3])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(bp.InputError, match=r"torus\+pexmon\+scattering.*softexcess"):
        bp.agn.model_names(name)


@pytest.mark.parametrize("model", ["powerlaw", "wabs", "sphere", "torus"])
@pytest.mark.parametrize("redshift", [0, 2])
def test_log_norm_is_the_same_primary_behind_every_obscurer(ui, model, redshift):
    primary = (1 + redshift) ** -1.8 * np.diff(EDGES**-0.8) / -0.8
    seen = spectrum(model, redshift, **{} if model == "powerlaw" else {"log_nh": 20})
    assert seen[BINS[0] > 2].sum() == pytest.approx(primary[BINS[0] > 2].sum(), rel=3e-3)


def test_additions_are_shares_of_the_primary_that_bypass_the_obscurer(ui):
    def added(name, **values):
        return spectrum(f"wabs+{name}", log_nh=23, **values) - spectrum("wabs", log_nh=23)

    assert added("scattering", log_scattered=-2) == pytest.approx(spectrum("powerlaw") / 100, rel=1e-6)
    transmitted = spectrum("wabs", log_nh=23) / spectrum("powerlaw")
    assert added("pexmon", log_reflected=0) == pytest.approx(added("mirror", log_mirror=0) * transmitted, abs=1e-14)
    # Its whole energy is 10^log_softexcess of the primary's E² N(E) at 1 keV, and both dim by (1 + z)².
    black_body = added("softexcess", log_kt=0.5, log_softexcess=-1)
    assert black_body @ np.sqrt(BINS[0] * BINS[1]) == pytest.approx(0.1 / 3**2, rel=0.01)


def test_reflection_is_not_absorbed_down_the_cone_of_a_torus(ui):
    view = {"log_nh": 24, "inclination": 20}
    mirror = spectrum("torus+mirror", log_mirror=0, **view)
    assert spectrum("torus+pexmon", log_reflected=0, **view) == pytest.approx(mirror)


@pytest.mark.xspec
def test_reflection_and_luminosity_match_xspec_at_redshift_2(ui, quasar):
    from sherpa.astro import xspec

    pexmon, primary = xspec.XSpexmon(), xspec.XSzpowerlw()
    primary.PhoIndex, primary.redshift = 1.8, 2
    pexmon.PhoIndex, pexmon.redshift, pexmon.rel_refl, pexmon.Incl, pexmon.foldE = 1.8, 2, -1, 60, 1e6
    pexmon.norm = 3**-1.8
    ours, theirs = spectrum("powerlaw+pexmon", log_reflected=0) - primary(*BINS), pexmon(*BINS)
    # pexmon's lines lose a further factor 1 + z, so for them its rest frame is the reference.
    pexmon.redshift, pexmon.norm = 0, 1
    shifted = pexmon(3 * BINS[0], 3 * BINS[1]) / 3
    for lo, hi, reference in [(1, 2, theirs), (2, 2.5, shifted), (3, 8, theirs), (8, 16, theirs)]:
        band = (BINS[0] > lo) & (BINS[1] < hi)
        assert ours[band].sum() == pytest.approx(reference[band].sum(), rel=0.1)

    edges = np.linspace(2 / 3, 10 / 3, 2000)
    flux = primary(edges[:-1], edges[1:]) @ (edges[:-1] + edges[1:]) / 2 * ERG
    area = 4 * np.pi * FlatLambdaCDM(70, 0.3).luminosity_distance(2).to_value("cm") ** 2
    for problem in bp.agn.problems("all", 2, 2e20).values():
        found = problem.derived["log_luminosity"](point(problem, log_norm=0, gamma=1.8))
        assert found == pytest.approx(np.log10(flux * area), abs=1e-4)


@pytest.mark.parametrize("model", ["powerlaw", "wabs", "sphere+scattering", EVERYTHING])
@pytest.mark.parametrize("redshift", [0.01, 3.0, "free"])
def test_quick_fluxes_match_those_on_the_response_grid(quasar, model, redshift):
    problem = build(model, redshift=redshift)
    theta, ones = problem.prior_draws(100), np.ones(100)
    for name, (lo, hi) in {"log_flux_soft": (0.5, 2), "log_flux_hard": (2, 10)}.items():
        fine = problem.origin.flux(theta, lo * ones, hi * ones, None, None, False)
        visible = fine > 1e-4 * problem.origin.flux(theta, lo * ones, hi * ones, "primary", None, False)
        quick = problem.derived[name](theta)
        assert np.isfinite(quick).all()
        assert quick[visible] == pytest.approx(np.log10(fine[visible]), abs=0.01)


def test_redshift_0_has_no_luminosity(quasar):
    result = bp.fit(build("powerlaw", redshift=0), seed=1, workers=1)
    assert "log_luminosity" not in result.samples.colnames
    assert "no luminosity" in str(result)
    assert list(result.obscuration()["probability"]) == [0, 0]


def test_a_saved_result_gives_its_quantities_plot_and_session_again(ui, quasar, tmp_path):
    problem = build("torus+pexmon+scattering", redshift=0.5, cosmology=Planck18)
    problem = pickle.loads(pickle.dumps(observed(problem, 2000, 1, log_nh=23, log_scattered=-1.5)))
    bp.fit(problem, seed=1, workers=1).save(tmp_path / "result.h5")
    result = bp.load(tmp_path / "result.h5")
    samples = result.samples
    luminosity = result.luminosity(2, 10, part="primary", cosmology=Planck18).value
    assert np.array(samples["log_luminosity"]) == pytest.approx(np.log10(luminosity), abs=1e-4)
    assert np.array(samples["log_flux_hard"]) == pytest.approx(np.log10(result.flux(2, 10).value), abs=0.002)
    assert np.array(result.obscuration()["probability"]) == pytest.approx([1, 0], abs=0.01)
    assert np.array(result.obscuration()["prior"]) == pytest.approx([2 / 3, 1 / 3])
    assert "Compton-thick" in str(result)

    table = result.components_table()
    assert table.meta["parts"] == ["torus", "pexmon", "scattering"]
    assert sum(table[f"part_{name}"].sum() for name in table.meta["parts"]) == pytest.approx(table["model"].sum(), 0.05)
    assert table["part_scattering"][0] > 10 * table["part_torus"][0]
    assert len(result.plot_components().axes[0].collections) >= 3

    result.apply()
    best = np.array([list(result.best_fit.values())])
    assert ui.get_data().eval_model_to_fit(ui.get_model()) == pytest.approx(problem.predict(best)[0], rel=1e-5)


def test_parts_without_free_parameters_are_plotted_together(quasar):
    fixed = {"log_norm": -3.5, "gamma": 2, "log_nh": 21, "log_reflected": 0}
    result = bp.fit(build("wabs+pexmon+scattering", priors=fixed), seed=1, workers=1)
    assert result.components_table().meta["parts"] == ["wabs+pexmon", "scattering"]


@pytest.mark.parametrize("model", ["wabs", "torus+scattering"])
def test_sherpa_fits_and_plots_a_source(ui, quasar, model):
    source = bp.agn.source(model, 0.158, 1.8e20, log_norm=-3.5, log_nh=21)
    source.gamma = 1.7
    ui.set_source(source)
    ui.set_method("simplex")
    ui.fit()
    assert {"agn.log_norm", "agn.gamma", "agn.log_nh"} <= set(ui.get_fit_results().parnames)
    # At the maximum of a Poisson likelihood with a free norm, the totals agree.
    data = ui.get_data()
    assert data.eval_model_to_fit(ui.get_model()).sum() == pytest.approx(data.get_dep(True).sum(), rel=0.01)
    assert source.gamma.val != 1.7
    assert np.isfinite(ui.get_fit_plot().modelplot.y).all()
    assert np.isfinite(ui.get_source_plot().y).all()


def test_a_clear_line_of_sight_is_not_obscured_whatever_the_torus_holds(quasar):
    priors = {"inclination": bp.Uniform(0, 90), "log_nh": bp.Uniform(23, 25), "gamma": 1.9}
    problem = observed(build("torus", redshift=0.1, priors=priors), 500, 1, inclination=10, log_nh=24.5)
    table = bp.fit(problem, seed=1, workers=1).obscuration()
    assert np.array(table["prior"]) == pytest.approx([0.5, 0.25], abs=1e-3)
    assert table["probability"].max() < 0.01


@pytest.mark.parametrize(
    "prior", [bp.Uniform(0.01, 100), bp.LogUniform(1e20, 1e26), bp.Gaussian(10, 5), bp.Gaussian(1e22, 1e22), 1e22, 3]
)
def test_a_column_in_the_wrong_unit_is_refused(quasar, prior):
    with pytest.raises(bp.InputError, match="log10 of the column"):
        build("wabs", priors={"log_nh": prior})


def test_a_replaced_prior_is_checked_too(quasar):
    with pytest.raises(bp.InputError, match="log10 of the column"):
        build("wabs").with_priors({"log_nh": bp.Gaussian(10, 5)})


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("powerlaw,wabs", {"priors": {"log_scattered": bp.Uniform(-3, -1)}}, "'log_scattered', which none"),
        ("wabs", {"priors": {"log_constant": 0}}, "'log_constant', which none"),
        ("wabs+pexmon", {"priors": {"gamma": bp.Uniform(0, 3)}}, "covers only 1 to 3"),
        ("sphere", {"priors": {"log_nh": bp.Uniform(19, 24)}}, "covers only 20 to 26"),
        ("torus", {"redshift": 7.5}, "cover 0 to 7"),
        ("wabs", {"redshift": -99}, "cover 0 to 10"),
        ("wabs", {"priors": {"redshift": 1}}, "given twice"),
        ("wabs", {"galactic_nh": None}, "not known"),
        ("wabs", {"galactic_nh": 0.02}, "not a Galactic column"),
        ("wabs", {"untie": "log_nh"}, "several spectra"),
    ],
)
def test_bad_choices_are_refused_with_their_cause(quasar, model, options, message):
    with pytest.raises(bp.InputError, match=message):
        build(model, **options)


def test_further_spectra_get_a_constant_and_their_own_untied_parameters(ui, quasar):
    alone = build("torus+mirror")
    quasar("pn")
    joint = build("torus+mirror", untie=["log_nh"])
    assert joint.names == (*alone.names, "log_nh_pn", "log_constant_pn")
    assert (joint.priors[-1].mean, joint.priors[-1].sd) == (0, 0.05)
    first, second = np.split(joint.predict(point(joint, log_nh=22, log_nh_pn=24, log_constant_pn=0.1))[0], 2)
    assert first == pytest.approx(alone.predict(point(alone, log_nh=22))[0])
    assert second == pytest.approx(10**0.1 * alone.predict(point(alone, log_nh=24))[0])

    variable = build("wabs", untie="log_norm", priors={"log_norm_pn": bp.Uniform(-5, -2)})
    assert variable.names == ("log_norm", "gamma", "log_nh", "log_norm_pn")
    theta = point(variable, log_norm=-4, log_norm_pn=-3)
    assert variable.derived["log_luminosity_pn"](theta) - variable.derived["log_luminosity"](theta) == pytest.approx(1)
    assert build("wabs", priors={"log_constant": 0}).names == ("log_norm", "gamma", "log_nh")


def test_a_joint_fit_finds_a_change_of_column(ui, quasar):
    quasar(2, 1, 7)
    problem = observed(build("wabs", redshift=0.1, untie="log_nh"), 3000, 1, log_nh=21, log_nh_2=23)
    result = bp.fit(problem, seed=1, workers=1)
    table = result.obscuration()
    assert np.array(table["probability"]) == pytest.approx([0, 0, 1, 0], abs=0.01)
    assert list(table["spectrum"]) == ["1", "1", "2", "2"]
    assert len(result.plot_components().axes) == 2
    result.apply()
    assert ui.get_source(2).log_nh.val == result.best_fit["log_nh_2"]
    assert ui.get_source(2).gamma is ui.get_source(1).gamma
