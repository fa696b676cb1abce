"""A catalogue's numbers, and the results stored behind it."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.special import logsumexp
from scipy.stats import poisson
from typer.testing import CliRunner

import bxa_plus as bp
from bxa_plus.cli import app
from bxa_plus.session.files import load_spectrum
from tests.survey.made_up import AREA_RATIO, GALACTIC_NH, REDSHIFT, differences, simulate


def test_every_source_prefers_its_true_model_and_the_file_holds_the_table(reference):
    table = reference.table
    assert list(table["status"]) == ["ok"] * 6
    assert list(table["best_model"]) == ["powerlaw", "wabs"] * 3
    assert not differences(table, bp.load(reference.folder / "run").table)
    written = Table.read(reference.folder / "run/catalogue.fits")
    assert [written[name].unit for name in ("net_counts", "luminosity_wabs")] == ["ct", "erg/s"]
    assert np.all((table["log_nh_lower_wabs"] < 23.15) & (table["log_nh_upper_wabs"] > 22.85) == [False, True] * 3)
    with fits.open(reference.folder / "run/catalogue.fits") as file:
        file.verify("exception")


def test_a_row_agrees_with_a_fit_in_sherpas_session(reference, ui):
    ui.load_pha(str(reference.folder / "s0001.pi"))
    ui.notice(0.5, 8)
    row, problem = reference.table[1], bp.agn.problems("wabs", REDSHIFT, GALACTIC_NH)["wabs"]
    assert row["net_counts"] == pytest.approx(
        ui.calc_data_sum(0.5, 8) - ui.calc_data_sum(0.5, 8, bkg_id=1) / AREA_RATIO
    )
    fitted = bp.fit(problem, seed=1, workers=1)
    error = np.hypot(fitted.log_evidence_error, row["log_evidence_error_wabs"])
    assert abs(fitted.log_evidence - row["log_evidence_wabs"]) < 4 * error < 0.2
    for name in ("log_nh", "gamma", "log_luminosity", "log_flux_hard"):
        # The median of 400 samples has an error of 1.25 sd / 20.
        assert abs(np.median(fitted.samples[name]) - row[f"{name}_wabs"]) < 0.3 * np.std(fitted.samples[name])

    stored = bp.load(reference.folder / "run")["s0001"]["wabs"]
    assert stored.problem.names == problem.names
    np.testing.assert_allclose(stored.problem.predict(stored.theta[:20]), problem.predict(stored.theta[:20]), rtol=1e-6)
    assert bp.compare({"stored": stored, "fresh": fitted}, workers=1).reliable


def test_a_stored_result_is_whole(reference, tmp_path):
    results = bp.load(reference.folder / "run")
    assert list(results) == list(reference.table["name"])
    result, row = results["s0003"]["wabs"], reference.table[3]
    assert result.log_evidence == row["log_evidence_wabs"]
    assert np.median(result.samples["log_nh"]) == pytest.approx(row["log_nh_wabs"], abs=1e-12)
    assert result.obscuration()["probability"][1] == row["p_compton_thick_wabs"]
    assert np.median(result.flux(2, 10).value) == pytest.approx(row["flux_hard_wabs"], rel=0.01, abs=0)
    result.save(tmp_path / "one.h5")
    assert str(bp.load(tmp_path / "one.h5")) == str(result)

    posterior = dict(results.posteriors("wabs"))["s0003"]
    np.testing.assert_allclose(posterior.samples["log_luminosity"], result.samples["log_luminosity"], rtol=1e-7)
    assert (posterior.priors["log_nh"].support(), posterior.fixed["redshift"]) == ((20, 26), REDSHIFT)


def test_a_response_is_stored_once_and_a_source_is_small(reference):
    store = reference.folder / "run/store"
    assert len(list(store.glob("shared/*/*"))) == 1
    assert sum(path.stat().st_size for path in store.glob("journals/*")) < 6 * 100_000


def test_spectra_share_a_response_until_its_file_changes(copied):
    first, second = (load_spectrum(copied / f"s000{number}.pi").data.get_rmf() for number in (0, 1))
    assert first.matrix is second.matrix
    with fits.open(copied / "3c273.rmf", "update") as file:
        file["EBOUNDS"].data["E_MAX"][-1] = 99
    assert load_spectrum(copied / "s0000.pi").data.get_rmf().e_max[-1] == 99


def test_a_function_gives_the_evidence_of_a_quadrature(tmp_path, ui):
    sources = simulate(tmp_path, [("powerlaw", {"log_norm": -5})] * 2, with_background=False)
    sources["name"], sources["slope"] = "joint", 1.7
    sources.write(tmp_path / "sources.csv", overwrite=True)

    def sloped(row):
        from sherpa.astro import ui

        model = ui.create_model_component("powlaw1d", "pl")
        model.gamma = row["slope"]
        model.gamma.freeze()
        for data_id in ui.list_data_ids():
            ui.set_source(data_id, model)
        return {model.ampl: bp.LogUniform(1e-7, 1e-4)}

    table = bp.fit_catalogue(tmp_path / "sources.csv", tmp_path / "run", sloped, seed=1, workers=1, spot_checks=1)
    assert ui.list_data_ids() == []
    for data_id in (1, 2):
        ui.load_pha(data_id, str(tmp_path / f"s000{data_id - 1}.pi"))
    ui.notice(0.5, 8)
    sloped({"slope": 1.7})
    counts = np.concatenate([ui.get_data(i).get_dep(filter=True) for i in (1, 2)])
    unit = np.concatenate([ui.get_data(i).eval_model_to_fit(ui.get_model(i)) for i in (1, 2)])
    grid = poisson.logpmf(counts, np.geomspace(1e-7, 1e-4, 1000)[:, None] * unit).sum(axis=1)
    (row,) = table
    assert abs(row["log_evidence_sloped"] - logsumexp(grid, b=1 / 999)) < 4 * row["log_evidence_error_sloped"] + 0.003
    assert row["spot_check"] < 0.1
    assert (row["counts"], row["slope"]) == (counts.sum(), 1.7)
    assert bp.load(tmp_path / "run")["joint"]["sloped"].problem.predict([[1.0]])[0] == pytest.approx(unit, rel=1e-6)


def test_calibration_columns_and_the_combined_confusion(tmp_path):
    simulate(tmp_path, [("wabs", {"log_norm": -4.3, "log_nh": 23}), ("powerlaw", {"log_norm": -4.5})], 2, False)
    arguments = ["catalogue", str(tmp_path / "sources.csv"), "--out", str(tmp_path / "run"), "--workers", "1"]
    more = ["--models", "powerlaw,wabs", "--calibrate", "40", "--ppp", "39", "--seed", "1"]
    assert CliRunner().invoke(app, arguments + more).exit_code == 0
    obscured, plain = table = bp.load(tmp_path / "run").table
    assert obscured["ppp_wabs"] == 1 / 40 < plain["ppp_wabs"]
    assert obscured["false_selection_rate"] <= 2 / 40 < obscured["false_selection_upper"]

    simulated = np.array(table["simulated_log_evidence"]).sum(axis=0)
    confusion = bp.combine(table).confusion()
    assert confusion.counts[0, 0] == (simulated[0, :, 1] < -np.log(10)).sum() > 0
    assert confusion.counts[1, 1] == (simulated[1, :, 0] < -np.log(10)).sum() > 30
    assert (
        bp.combine(table, models=["wabs", "powerlaw"]).confusion().counts == confusion.counts[::-1, [1, 0, 2]]
    ).all()
    assert CliRunner().invoke(app, ["combine", str(tmp_path / "run"), "--out", str(tmp_path / "all")]).exit_code == 0
    assert Table.read(tmp_path / "all/combined.ecsv")["log_evidence"][1] == table["log_evidence_wabs"].sum()


def test_real_sources_are_fitted(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(real_data / "xmm-field")
    table = bp.fit_catalogue(Table.read("sources.csv")[[10, 22]], tmp_path, "powerlaw", seed=1, workers=1)
    assert list(table["status"]) == ["ok", "ok"]
    evidence, problem = (result := bp.load(tmp_path)[table["name"][1]]["powerlaw"]).evidence, result.problem
    np.testing.assert_allclose(problem.log_likelihood(evidence.theta[:50]), evidence.log_likelihood[:50], atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "wbas"}, "not a known model"),
        ({"models": {"a+b": "wabs", "a-b": "powerlaw"}}, "distinct column names"),
        ({"priors": {"gama": bp.Uniform(1, 3)}}, "gama"),
        ({"priors": {"gamma": "steep"}}, "gamma"),
        ({"galactic_nh": 0.02}, "Galactic column"),
        ({"shard": "5/4"}, "i/N"),
        ({"executor": "slurm"}, "not known"),
        ({"calibrate": True}, "number of simulations"),
        ({"workers": 0}, "number of processes"),
    ],
)
def test_what_would_fail_every_source_is_refused_before_the_first(reference, tmp_path, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.fit_catalogue(reference.folder / "sources.csv", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.xspec
def test_functions_start_from_the_callers_xspec_settings_and_components(reference, tmp_path):
    from sherpa.astro import xspec

    absorber = xspec.XSphabs()

    def meddling(row):
        seen = (xspec.get_xsabund(), float(absorber.nH.val))
        xspec.set_xsabund("lodd")
        absorber.nH = 5
        raise bp.InputError(str(seen))

    before = xspec.get_xsabund()
    try:
        xspec.set_xsabund("wilm")
        table = bp.fit_catalogue(reference.folder / "sources.csv", tmp_path, meddling, workers=1)
    finally:
        xspec.set_xsabund(before)
    assert set(table["message"]) == {"('wilm', 1.0)"}


def test_only_bright_sources_get_nested_sampling(tmp_path):
    simulate(tmp_path, [("powerlaw", {"log_norm": -5}), ("powerlaw", {"log_norm": -2})])
    table = bp.fit_catalogue(tmp_path, tmp_path / "run", "powerlaw", redshift=0.5, galactic_nh=0, seed=1, workers=1)
    assert table["counts"][0] < 5000 < table["counts"][1]
    diagnostics = [fits["powerlaw"].diagnostics for fits in bp.load(tmp_path / "run").values()]
    assert ["nested_runs" in found for found in diagnostics] == [False, True]
