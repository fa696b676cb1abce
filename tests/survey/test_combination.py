"""Combined evidences against closed forms."""

import numpy as np
import pytest
from astropy.table import Table
from scipy import stats
from typer.testing import CliRunner

import bxa_plus as bp
from bxa_plus.cli import app


def test_one_dominant_source():
    ratios = np.log([1e4] + [0.5] * 9)
    errors = {"log_evidence_error_null": [0.03] * 10, "log_evidence_error_line": [0.04] * 10}
    found = bp.combine({"log_evidence_null": [-5.0] * 10, "log_evidence_line": ratios - 5} | errors, bootstrap=10_000)
    null, line = found.table
    assert (found.best, found.reliable) == ("line", True)
    assert np.exp(-null["log_bayes_factor"]) == pytest.approx(19.53125)
    assert null["log_bayes_factor_error"] == pytest.approx(0.05 * np.sqrt(10))
    assert line["bootstrap"] == pytest.approx(1 - 0.9**10, abs=4 * 0.0048)
    assert (null["rejected_by"], line["rejected_by"]) == (1, 0)
    first = found.dominant[0]
    assert (first["name"], np.exp(first["total_without"]), first["best_without"]) == (
        "row 1",
        pytest.approx(2**-9),
        "null",
    )
    assert line["fraction"] == pytest.approx(0.328749, abs=4 * 0.18 / np.sqrt(4000))
    assert found.mixture.log_evidence + 50 == pytest.approx(np.log(361.669), abs=4 * found.mixture.error)


@pytest.mark.parametrize("members", [(70, 30), (5, 0, 2), (3000, 1000, 0, 500)])
def test_decisive_sources_give_dirichlets_fractions(members):
    values = np.where(np.repeat(np.eye(len(members)), members, axis=0), 0.0, -1000)
    table = bp.combine(values, bootstrap=10).table
    exact = stats.beta(np.add(members, 1), sum(members) + len(members) - np.add(members, 1))
    assert np.all(np.abs(table["fraction"] - exact.mean()) < 4 * exact.std() / np.sqrt(4000))
    for column, level in (("fraction_lower", 0.05), ("fraction_upper", 0.95)):
        assert exact.cdf(table[column]) == pytest.approx(level, abs=4.5 * np.sqrt(0.05 * 0.95 / 4000))


def test_a_weak_mixture_is_recovered_where_counting_winners_fails():
    rng = np.random.default_rng(1)
    y = rng.normal(size=3000) + (rng.random(3000) < 0.3)
    found = bp.combine({"a": stats.norm.logpdf(y), "b": stats.norm.logpdf(y, 1)}, bootstrap=10).table[1]
    sd = (found["fraction_upper"] - found["fraction_lower"]) / 3.29
    assert abs(found["fraction"] - 0.3) < 3.5 * sd < abs((y > 0.5).mean() - 0.3)


def test_missing_and_unreliable_sources_are_named(tmp_path, caplog):
    rows = [
        "Name;lnZ a;lnZ b;status",
        "007;-1,5;-2;ok",
        "08;-3;;ok",
        "c;-9;-1;unreliable",
        "d;;;failed",
        "e;-1;-2,25;ok",
    ]
    (tmp_path / "lnz.csv").write_text("\n".join(["My evidences", *rows]))
    found = bp.combine(tmp_path / "lnz.csv")
    assert found.left_out == {"08": "no finite evidence for b", "c": "unreliable", "d": "failed"}
    assert (list(found.table["log_evidence"]), found.reliable) == ([-2.5, -4.25], False)
    assert "08, c, d" in caplog.text
    outcome = CliRunner().invoke(app, ["combine", str(tmp_path / "lnz.csv")])
    assert (outcome.exit_code, "08: no finite evidence for b" in outcome.output) == (3, True)


def test_profile_likelihoods_give_no_fractions():
    found = bp.combine(Table({"a": [-1.0, -2], "b": [-2.0, -2]}, meta={"BKGMODEL": "wstat"}))
    assert np.isnan(found.table["fraction"]).all()
    assert "no fractions" in str(found)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"log_evidence_a": [1.0], "ra": [2.0]}, {}, "at least two models"),
        ({"name": ["x", "x"], "a": [1.0, 2], "b": [1.0, 2]}, {}, "listed twice"),
        ({"name": ["x", "Total"], "a": [1.0, 1], "b": [2.0, 2]}, {}, "would count as a source"),
        ({"a": [np.nan], "b": [1.0]}, {}, "No source"),
        ({"a": ["-1,234"], "b": ["-2"]}, {}, "thousands"),
        ({"a": [1.0], "b": [1.0]}, {"models": "a,c"}, "no evidence of 'c'"),
        ({"a": [1.0], "b": [1.0]}, {"threshold": 0.5}, "not its logarithm"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.combine(table, **options)
