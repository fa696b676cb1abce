import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from tests.calibration.toys import agrees, excess, excess_log_evidences, fitted

N = 20_000


@pytest.fixture(scope="module")
def from_prior():
    return bp.calibrate(excess(), N, "prior", seed=1, workers=1)


def counts_of(calibration, true, n):
    return np.array([calibration.problem(true, index, "null").data[0] for index in range(n)])


def test_each_evidence_is_that_of_its_own_simulation(from_prior):
    assert from_prior.log_evidence.shape == from_prior.log_evidence_error.shape == (2, N, 2)
    for row, true in enumerate(from_prior.models):
        exact = np.transpose(excess_log_evidences(counts_of(from_prior, true, 60)))
        miss = np.abs(from_prior.log_evidence[row, :60] - exact)
        assert (miss <= 5 * from_prior.log_evidence_error[row, :60] + 1e-3).all()


@pytest.mark.parametrize(
    ("threshold", "false", "found"),
    [(1, 0.083459, 0.744906), (3, 0.027042, 0.648986), (10, 0.007187, 0.551069), (100, 0.000700, 0.406936)],
)
def test_rates_match_enumeration(from_prior, threshold, false, found):
    assert agrees(from_prior.confusion(threshold).fraction[:, 1], np.array([false, found]), N)


def test_share_of_false_claims(from_prior):
    claims = from_prior.confusion(10).false_claims({"signal": 0.01})[1]
    assert abs(claims["false"] - 0.5635) < claims["upper"] - claims["lower"] < 0.1
    even = from_prior.confusion(10).false_claims({})[1]
    assert abs(even["false"] - 0.0128731) < even["upper"] - even["lower"]


def test_odds_are_wrong_as_often_as_they_say(from_prior):
    odds = from_prior.odds_check()
    assert odds["cases"].sum() == 4 * N
    assert agrees(odds["observed"], odds["stated"], odds["cases"])


def test_threshold_keeps_the_wanted_rate_on_new_simulations():
    x = np.linspace(-1, 1, 10)
    flat = fitted([30] * 10, lambda t: t + 0 * x, {"rate": bp.Uniform(20, 40)})
    sloped = fitted([30] * 10, lambda t: t[:, :1] + t[:, 1:] * x, {"rate": bp.Uniform(20, 40), "b": bp.Uniform(-9, 9)})
    first, second = (bp.calibrate({"flat": flat, "sloped": sloped}, 1000, "prior", seed, 1) for seed in (1, 2))
    fraction = second.confusion(first.threshold_for(0.05)).fraction
    assert agrees(max(fraction[0, 1], fraction[1, 0]), 0.05, 500)
    with pytest.raises(bp.InputError, match="cannot show"):
        first.threshold_for(1e-4)


def test_criteria_choose_on_the_same_simulations():
    calibration = bp.calibrate(excess(), 200, "prior", seed=1, workers=1)
    y = counts_of(calibration, "signal", 200)
    gain = stats.poisson.logpmf(y, y.clip(10, 30)) - stats.poisson.logpmf(y, 10)
    assert np.diff(calibration.max_log_likelihood[1])[:, 0] == pytest.approx(gain, abs=2e-3)
    for criterion, penalty in ("likelihood_ratio", 0), ("aic", 1), ("bic", np.log(y) / 2):
        assert calibration.confusion(3, criterion).counts[1, 1] == (gain - penalty >= np.log(3)).sum()
    table = calibration.criteria()
    assert list(table["wrong"]) == sorted(table["wrong"])
    assert table["criterion"][-1] == "likelihood_ratio"


@pytest.mark.parametrize(("mean", "error"), [(0.25, 0.119203), (1, 0.00033535)])
def test_conditional_error(mean, error):
    def normal(centre):
        return bp.Problem.from_likelihood(
            lambda theta, data=(mean,) * 4: np.full(len(theta), stats.norm.logpdf(data, centre).sum()),
            {},
            lambda theta, rng: rng.normal(centre, 1, (len(theta), 4)),
        )

    calibration = bp.calibrate({"low": normal(-1), "high": normal(1)}, 500, "prior", seed=1, workers=1)
    found = calibration.conditional_error("low", "high")
    assert (found.decision, found.error) == ("alternative", pytest.approx(error, rel=1e-4))
    assert agrees(found.p_null, stats.norm.sf(2 * (mean + 1)), 500)


def test_given_values_and_outside_generators():
    bright = bp.Problem.from_counts([20], lambda theta: theta, {"mean": bp.Uniform(15.999, 16.001)})
    others = {"bright": bright, "area": bp.Truth("null", area=1.4), "spikes": bp.Truth("null", outliers=1)}
    calibration = bp.calibrate(excess(), 2000, {"signal": {"excess": 8}}, seed=1, workers=1, others=others)
    confusion = calibration.confusion(10)
    assert calibration.truths == ["null", "signal", "bright", "area", "spikes"]
    assert agrees(confusion.fraction[:4, 1], stats.poisson.sf(18, [10, 18, 16, 14]), 2000)
    assert confusion.fraction[4, 1] > 0.8
    assert "excess = 8" in str(confusion)
    assert calibration.true_parameters("signal", 3) == {"excess": 8}


@pytest.mark.parametrize("background", ["smooth", "wstat"])
def test_instrument_errors_move_the_counts(quasar, background):
    comparison, n = quasar(background=background), 50
    errors = {"gain": 1.1, "background": 30, "area_slope": 0.5}
    others = {name: bp.Truth("powerlaw", **{name: value}) for name, value in errors.items()}
    calibration = bp.calibrate(comparison, n, seed=1, workers=1, others=others)
    segment = comparison["wabs"].problem.likelihood.segments[0]
    data = {t: np.mean([calibration.problem(t, i, "wabs").data for i in range(n)], axis=0) for t in calibration.truths}
    source = {name: counts[: segment.lo.size] for name, counts in data.items()}
    median = {name: segment.hi[np.searchsorted(c.cumsum(), c.sum() / 2)] for name, c in source.items()}
    assert median["gain"] / median["powerlaw"] == pytest.approx(1.1, abs=0.04)
    assert median["area_slope"] > 1.15 * median["powerlaw"]
    assert source["background"].sum() > 1.2 * source["powerlaw"].sum()
    if background == "wstat":
        region = [data[name][segment.lo.size :].sum() for name in ("background", "powerlaw")]
        assert region[0] == pytest.approx(region[1], rel=0.15)
        with pytest.raises(bp.InputError, match="wstat"):
            calibration.odds_check()


def test_a_simulated_spectrum_fits_as_the_calibration_says(quasar):
    calibration = bp.calibrate(quasar(), 50, seed=1, workers=1)
    again = bp.fit(calibration.problem("powerlaw", 7, "wabs"), seed=2, workers=1)
    error = np.hypot(again.log_evidence_error, calibration.log_evidence_error[0, 7, 1])
    assert abs(again.log_evidence - calibration.log_evidence[0, 7, 1]) < 4 * error


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: bp.calibrate(c, 0), "n=0"),
        (lambda c: bp.calibrate(c, 10**9), "simulations"),
        (lambda c: bp.calibrate(c, 10, "best"), "truth="),
        (lambda c: bp.calibrate({"null": c["null"]}, 10), "two models"),
        (lambda c: bp.calibrate(c, 10, {"other": {}}), "'other'"),
        (lambda c: bp.calibrate(c, 10, {"signal": {"size": 1}}), "'size'"),
        (lambda c: bp.calibrate(c, 10, others={"null": c["signal"]}), "name of its own"),
        (lambda c: bp.calibrate(c, 10, others={"two": fitted([1, 2], lambda t: [1, 2], {})}), "other bins"),
        (lambda c: bp.calibrate(c, 10, others={"gain": bp.Truth("null", gain=1.01)}), "energy of each bin"),
        (lambda c: bp.Truth("null", gain=0.02), "1.02"),
        (lambda c: bp.calibrate(c, 10).confusion(0.5), "logarithm"),
        (lambda c: bp.calibrate(c, 10).odds_check(), "prior"),
        (lambda c: bp.calibrate(c, 10).problem("null", 10, "null"), "no simulation 10"),
        (lambda c: bp.calibrate(c, 10).confusion().false_claims({"null": 2}), "add up"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(bp.InputError, match=message):
        call(excess())
