import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from tests.calibration.toys import agrees, excess, fitted

GAMMA, COUNTS = {"rate": stats.gamma(2, scale=2)}, np.array([3, 5, 2, 4, 6, 1, 4, 3])


def test_power_of_both_statistics_against_a_signal_fraction():
    signal, rate = np.diff(stats.norm.cdf(np.linspace(0, 1, 21), 0.5, 0.05)), {"rate": bp.LogUniform(30, 300)}
    null = fitted([5] * 20, lambda t: t * np.full(20, 0.05), rate)
    mixed = fitted([5] * 20, lambda t: t[:, :1] * (0.05 + t[:, 1:] * (signal - 0.05)), rate | {"f": bp.Uniform(0, 1)})
    table = bp.power(null, mixed, "f", [0.05, 0.1, 0.2], n=2000, seed=1, workers=1, truth={"rate": 100}).table
    for name, cut, error in ("likelihood_ratio", 2.62, 0.15), ("bayes_factor", -0.72, 0.09):
        rows = table[table["statistic"] == name]
        assert rows["cut"][0] == pytest.approx(cut, abs=4 * error)
        assert (np.abs(rows["power"] - [0.27, 0.62, 0.97]) < rows["upper"] - rows["lower"] + 0.01).all()
        assert (rows["upper"] - rows["lower"] < 0.12).all()


def test_power_against_exposure_is_that_of_the_exact_test():
    factors, level = np.array([0.5, 2, 8]), 0.04
    curve = bp.power(*excess().values(), values=factors, n=4000, seed=1, workers=1, level=level, truth={"excess": 3})
    cuts = stats.poisson.isf(level, 10 * factors)
    # The simulated cut can fall one count to either side.
    lowest, highest = (np.repeat(stats.poisson.sf(cuts + step, 13 * factors), 2) for step in (1, -1))
    assert ((lowest - 0.03 < curve.table["power"]) & (curve.table["power"] < highest + 0.03)).all()
    assert 2 < curve.needed(0.6) < 8
    with pytest.raises(bp.InputError, match="wider range"):
        curve.needed(0.99)


@pytest.mark.parametrize("background", ["smooth", "wstat"])
def test_a_longer_look_at_a_spectrum_finds_more(quasar, background):
    pair = quasar(background=background).values()
    table = bp.power(*pair, values=[0.1, 10], n=50, seed=1, workers=1, truth={"log_nh": 21}).table
    assert table["power"][:2].max() < 0.5 < 0.9 < table["power"][2:].min()


def test_intervals_cover_and_odds_hold():
    check = bp.check_method(excess(), 1000, seed=1, workers=1)
    assert check.passed
    assert agrees(check.odds["observed"], check.odds["stated"], check.odds["cases"])


@pytest.mark.parametrize(("factor", "coverage"), [(1, 0.9), (2, 0.76)])
def test_a_doubled_likelihood_is_caught(factor, coverage):
    problem = bp.Problem.from_likelihood(
        lambda theta, data=COUNTS: factor * (data.sum() * np.log(theta[:, 0]) - data.size * theta[:, 0]),
        GAMMA,
        lambda theta, rng: rng.poisson(theta, (len(theta), COUNTS.size)),
    )
    check = bp.check_method(problem, 1000, seed=1, workers=1)
    assert agrees(check.coverage(0.9)["coverage"][0], coverage, 1000)
    assert check.passed == (factor == 1)
    assert ("FAILS" in str(check)) == (factor == 2)
