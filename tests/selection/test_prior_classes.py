from dataclasses import replace

import numpy as np
import pytest
import sherpa
from astropy.table import Table
from matplotlib.figure import Figure
from scipy import special, stats
from typer.testing import CliRunner

import bxa_plus as bp
from bxa_plus.cli import app
from tests.selection.worked_examples import (
    assert_factor,
    exact_p,
    example_p,
    line_on_continuum,
    normal_mean,
    row,
)


def up_to(limit):
    return {"rate": bp.Uniform(0, limit)}


def panels(lo, hi, count):
    """Gauss–Legendre nodes and the logarithms of their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    half = (hi - lo) / count / 2
    return (lo + half * (2 * np.arange(count)[:, None] + 1 + nodes)).ravel(), np.log(np.tile(half * weights, count))


def assert_scan(table, exact):
    assert table["log_bayes_factor_error"].max() < 0.05
    assert (np.abs(table["log_bayes_factor"] - exact) < 4.5 * table["log_bayes_factor_error"] + 0.005).all()


def test_a_curve_reaches_far_beyond_the_fitted_prior():
    curve = example_p(limit=5).prior_scan(up_to, {"limit": [5, 10, 20, 50, 100, 1000]})
    assert_scan(curve, np.log([8.7223, 23.5423, 25.8061, 10.7006, 5.35031, 0.535031]))
    assert_factor(bp.selection.lower_bound(curve)[0], 25.8061)
    assert bp.selection.lower_bound(curve, 1 / 9)["null_probability_bound"][0] == pytest.approx(0.258575, abs=0.02)
    assert isinstance(bp.Comparison.plot_sensitivity(curve), Figure)


def test_a_map_of_windows_that_lie_deep_in_the_tail():
    axes = {"start": np.linspace(0, 150, 20), "width": np.geomspace(0.5, 50, 10)}
    table = example_p(150).prior_scan(lambda lo, width: {"rate": bp.Uniform(lo, lo + width)}, axes)
    assert np.ptp(table["log_bayes_factor"]) > 200
    assert_scan(table, exact_p(table["start"], table["start"] + table["width"], 150))


def test_a_map_of_normal_priors_has_the_closed_form():
    axes = {"centre": np.linspace(-5, 5, 9), "sd": np.geomspace(0.1, 100, 9)}
    table = normal_mean(3, bp.Gaussian(0, 10)).prior_scan(lambda *shape: {"mean": bp.Gaussian(*shape)}, axes)
    assert_scan(table, stats.norm.logpdf(3, table["centre"], np.hypot(1, table["sd"])) - stats.norm.logpdf(3))


@pytest.mark.parametrize("excess", [18, 70])
def test_a_map_of_a_line_agrees_with_quadrature(excess):
    comparison = line_on_continuum(excess)
    (level, by_level), (strength, by_strength), (place, by_place) = map(panels, (4, 0, 2), (14, 80, 30), (5, 10, 28))
    grid = np.stack(np.meshgrid(level, strength, place, indexing="ij"), axis=-1)
    values = comparison["line"].problem.log_likelihood(grid.reshape(-1, 3)).reshape(grid.shape[:3])
    values = special.logsumexp(values + by_level[:, None, None], 0) + by_strength[:, None] + by_place
    values -= special.logsumexp(comparison["flat"].problem.log_likelihood(level[:, None]) + by_level)
    table = comparison.prior_scan(
        lambda limit, start: {"strength": bp.Uniform(0, limit), "place": bp.Uniform(start, start + 4)},
        {"limit": np.arange(8, 81, 8), "start": np.arange(2, 27, 2)},
    )
    cells = (values[strength < c["limit"]][:, (c["start"] < place) & (place < c["start"] + 4)] for c in table)
    assert_scan(table, [special.logsumexp(cell) for cell in cells] - np.log(4 * table["limit"]))
    assert isinstance(comparison.plot_sensitivity(table), Figure)


def test_a_shared_prior_changes_in_both_models():
    table = line_on_continuum().prior_scan(lambda top: {"level": bp.Uniform(4, top)}, {"top": [14, 50, 200, 1000]})
    assert np.ptp(table["log_bayes_factor"]) < 6 * table["log_bayes_factor_error"].max()


def test_sensitivity_moves_the_factor_and_flags_the_verdict():
    table = example_p().sensitivity(factor=5)
    for change, ends in {"wider": (0, 100), "narrower": (0, 4), "shifted up": (5, 25)}.items():
        assert_factor(row(table, change, 1), np.exp(exact_p(*ends)))
    assert list(table["verdict_changes"]) == [False, True, True, False, False]
    assert row(table, "shifted down", 1)["log_bayes_factor"] is np.ma.masked
    assert (table["log_bayes_factor"] == example_p().sensitivity(factor=5)["log_bayes_factor"]).all()


def test_sensitivity_keeps_the_shape_of_other_priors():
    table = normal_mean(3, stats.norm(0, 5)).sensitivity()
    for change, (centre, sd) in {"wider": (0, 10), "narrower": (0, 2.5), "shifted up": (0.6745 * 5, 5)}.items():
        assert_factor(
            row(table, change, 1), stats.norm.pdf(3, centre, np.hypot(1, sd)) / stats.norm.pdf(3), slack=0.005
        )


@pytest.mark.parametrize("limit", [2, 20, 1000])
def test_the_minimum_bayes_factor_does_not_depend_on_the_fitted_range(limit):
    table = example_p(limit=limit).minimum_bayes_factor("rate")
    for name, factor, bound in (("non-increasing", 29.051, 0.033277), ("any", 47.6053, 0.020574)):
        assert_factor(found := row(table, name), factor)
        assert found["null_probability_bound"] == pytest.approx(bound, rel=4 * found["log_bayes_factor_error"])
    assert row(table, "non-increasing")["best_at"] == pytest.approx(14.78, rel=0.2)


def test_bounds_at_p_of_five_percent():
    quoted = {"any": (0.1465, 0.1278), "symmetric unimodal": (0.4093, 0.2904), "normal": (0.4734, 0.3213)}
    closed, sampled = (
        bp.selection.p_value_bounds(0.05),
        normal_mean(1.959964, bp.Gaussian(0, 10)).minimum_bayes_factor("mean"),
    )
    for name, pair in (quoted | {"-e p ln p": (0.4072, 0.2894)}).items():
        assert tuple(row(closed, name))[1:] == pytest.approx(pair, abs=6e-5)
    for name, (b01, _) in quoted.items():
        assert_factor(row(sampled, name), 1 / b01)
    assert_factor(row(normal_mean(3, bp.Gaussian(0, 10)).minimum_bayes_factor("mean"), "normal"), 1 / 0.054947)


def test_a_deficit_gives_no_support_under_any_prior():
    assert list(example_p(5).minimum_bayes_factor("rate")["minimum_b01"]) == [1, 1]


def test_an_unreliable_fit_marks_what_follows():
    null, result = example_p().values()
    doubtful = bp.compare({"H0": null, "H1": replace(result, evidence=replace(result.evidence, doubts=("made up",)))})
    for table in (doubtful.sensitivity(), doubtful.strength(), doubtful.second_opinions(), doubtful["H1"].occam()):
        assert not table.meta["reliable"]
        assert not table["reliable"].any()


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.sensitivity(factor=1),
        lambda c: c.sensitivity(scale="mine"),
        lambda c: c.sensitivity("H1", "H1"),
        lambda c: c.sensitivity("H2"),
        lambda c: c.prior_scan(up_to, {"limit": []}),
        lambda c: c.prior_scan(up_to, {"limit": np.arange(1, 20_000)}),
        lambda c: c.prior_scan(lambda x: {"other": bp.Uniform(0, x)}, {"x": [1]}),
        lambda c: c.minimum_bayes_factor("rate", prior_odds=0),
        lambda c: c.minimum_bayes_factor("rate", null_value=3),
        lambda c: c.plot_sensitivity(c.table),
        lambda c: bp.selection.p_value_bounds(0),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(bp.InputError):
        call(example_p())


def test_the_command_reads_a_saved_comparison(ui, tmp_path):
    ui.load_pha(f"{sherpa.__path__[0]}/astro/datastack/tests/data/3c273.pi")
    ui.notice(0.5, 8)
    comparison = bp.compare(bp.agn.problems(["powerlaw", "wabs"], redshift=0.158, galactic_nh=1.7e20), 1, 1)
    comparison.save(tmp_path / "comparison.h5")
    arguments = ["sensitivity", str(tmp_path), "--out", str(tmp_path)]
    run = CliRunner().invoke(app, arguments)
    assert run.exit_code == 0, run.output
    assert "wabs over powerlaw" in run.output
    table = Table.read(tmp_path / "sensitivity.ecsv")
    fresh = bp.agn.problems("wabs", redshift=0.158, galactic_nh=1.7e20, priors={"log_nh": bp.Uniform(18.5, 24.5)})
    fresh = bp.compare({"powerlaw": comparison["powerlaw"], **fresh}, 2, 1).strength()[2]
    assert_factor(row(table[table["parameter"] == "log_nh"], "shifted down", 1), np.exp(fresh["value"]), slack=0.04)
    assert (tmp_path / "sensitivity.png").exists()
    assert CliRunner().invoke(app, arguments).exit_code == 2
