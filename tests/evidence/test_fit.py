"""Evidences and posteriors against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

import bxa_plus as bp
from bxa_plus.evidence import importance, integrate
from bxa_plus.evidence.many import integrate_many, integrate_quickly
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.weights import pareto_k
from tests.benchmarks.hard_problems import HARD_PROBLEMS

COUNTS = [3, 5, 2, 4, 6, 1, 4, 3]


def excess(limit=20):
    return bp.Problem.from_counts([20], lambda t: 10 + t, {"excess": bp.Uniform(0, limit)})


def rate():
    return bp.Problem.from_counts(COUNTS, lambda t: np.repeat(t, 8, axis=1), {"rate": stats.gamma(2, scale=2)})


@pytest.mark.parametrize("name", [name for name in HARD_PROBLEMS if name not in ("20 parameters", "30 parameters")])
def test_hard_posteriors(name):
    problem, truth = HARD_PROBLEMS[name]()
    result = bp.fit(problem, seed=5, workers=1)
    assert result.reliable
    assert result.log_evidence_error < 0.03
    assert result.log_evidence == pytest.approx(truth, abs=4 * result.log_evidence_error)


def test_the_stated_error_is_the_scatter():
    results = [bp.fit(excess(1000), seed=seed, workers=1) for seed in range(50)]
    pulls = np.array([(r.log_evidence - (np.log(0.535031) - 6.28391)) / r.log_evidence_error for r in results])
    nested = [
        (r.diagnostics["nested_log_evidence"] - r.log_evidence) / r.diagnostics["nested_log_evidence_error"]
        for r in results
    ]
    # The RMS of 50 normal deviates scatters by 0.1, so an error that is wrong by a factor of 1.5 fails.
    assert 0.68 < np.sqrt(np.mean(pulls**2)) < 1.35
    assert np.sqrt(np.mean(np.square(nested))) < 1.35


def test_the_samples_follow_the_posterior():
    result = bp.fit(rate(), seed=1, workers=1)
    assert result.log_evidence == pytest.approx(-16.3308, abs=4 * result.log_evidence_error)
    samples, posterior = np.array(result.samples["rate"]), stats.gamma(30, scale=1 / 8.5)
    # Resampling can at most double the variance of the empirical distribution.
    limit = 1.95 * np.sqrt(2 / samples.size)
    assert (
        stats.kstest(samples, posterior.cdf).statistic
        < limit
        < stats.kstest(samples, stats.gamma(31, scale=1 / 8.5).cdf).statistic
    )
    row = result.summary()[0]
    np.testing.assert_allclose(list(row["lower", "median", "upper"]), posterior.ppf([0.05, 0.5, 0.95]), rtol=0.04)


def test_compare_gives_bayes_factors_and_probabilities():
    null = bp.Problem.from_counts([20], lambda t: np.full((len(t), 1), 10.0), {})
    comparison = bp.compare({"null": null, "excess": bp.fit(excess(), seed=1, workers=1)})
    table = comparison.table
    error = table["log_bayes_factor_error"][0]
    assert (comparison.best, list(comparison)) == ("excess", ["null", "excess"])
    assert table["log_evidence"][0] == pytest.approx(-6.28391, abs=1e-5)
    assert table["log_bayes_factor"][0] == pytest.approx(-np.log(25.8061), abs=4 * error)
    assert table["probability"][1] == pytest.approx(0.962695, abs=4 * table["probability_error"][1])
    with pytest.raises(bp.InputError, match="differ in their counts"):
        bp.compare({"a": null, "b": null.with_data([21])})
    with pytest.raises(bp.InputError, match="differ in their bins"):
        bp.compare([null, rate()])


@pytest.mark.parametrize("floor", [np.nan, -np.inf, -1e100])
def test_impossible_regions(floor):
    def mostly_impossible(t):
        return np.where(t[:, 0] < 0.02, stats.norm.logpdf(t[:, 1], 0.5, 0.02), floor)

    priors = {"x": bp.Uniform(0, 1), "y": bp.Uniform(0, 1)}
    result = bp.fit(bp.Problem.from_likelihood(mostly_impossible, priors), seed=1, workers=1)
    assert result.reliable
    assert result.log_evidence == pytest.approx(np.log(0.02), abs=4 * result.log_evidence_error)
    with pytest.raises(bp.InputError, match="NaN or zero at each"):
        bp.fit(bp.Problem.from_likelihood(lambda t: np.full(len(t), floor), priors), workers=1)


@pytest.mark.parametrize("limits", [(1e-3, 1e9), (1e-3, 400), (3000, 1e9)])
def test_a_normalisation_that_trades_against_absorption(limits):
    """It is sampled by brightness, also where the data want more or less than its prior allows."""
    depth = np.linspace(3, 0.2, 12)

    def predict(t):
        return t[:, :1] * np.exp(-t[:, 1:] * depth)

    counts = np.random.default_rng(0).poisson(predict(np.array([[1000.0, 2.0]]))[0])
    problem = bp.Problem.from_counts(
        counts, predict, {"norm": bp.LogUniform(*limits), "column": bp.LogUniform(0.1, 100)}
    )
    result = bp.fit(problem, seed=1, workers=1)
    lo, hi = np.log(result.theta).min(axis=0) - 0.2, np.log(result.theta).max(axis=0) + 0.2
    lo[0], hi[0] = max(lo[0], np.log(limits[0])), min(hi[0], np.log(limits[1]))
    grid = np.exp(lo + (hi - lo) * (np.indices((3000, 200)).reshape(2, -1).T + 0.5) / [3000, 200])
    values = stats.poisson.logpmf(counts, predict(grid)).sum(axis=1)
    volume = np.prod(hi - lo) / np.log(limits[1] / limits[0]) / np.log(1000)
    assert result.reliable
    assert result.log_evidence == pytest.approx(
        special.logsumexp(values) + np.log(volume / values.size), abs=4 * result.log_evidence_error
    )
    mean = special.softmax(values) @ grid
    assert (np.abs(result.theta.mean(axis=0) - mean) < 0.12 * result.theta.std(axis=0)).all()


def test_a_flat_likelihood():
    result = bp.fit(
        bp.Problem.from_likelihood(lambda t: np.full(len(t), -2.0), {"x": bp.Gaussian(0, 1)}), seed=1, workers=1
    )
    assert result.log_evidence == pytest.approx(-2, abs=4 * result.log_evidence_error)


def test_a_likelihood_of_noise_is_marked_unreliable_everywhere(monkeypatch, caplog):
    monkeypatch.setattr(integrate, "LEVELS", 1)
    rng = np.random.default_rng(0)
    noise = bp.Problem.from_likelihood(lambda t: 8 * rng.standard_normal(len(t)), {"x": bp.Uniform(0, 1)})
    result = bp.fit(noise, seed=1, workers=1, time_limit=5)
    assert [result.reliable, result.samples.meta["reliable"], result.summary().meta["reliable"]] == [False] * 3
    assert "UNRELIABLE" in str(result)
    assert "UNRELIABLE" in str(bp.compare({"noise": result}))
    assert "unreliable" in caplog.text


def test_a_mode_that_importance_sampling_misses_makes_the_fit_escalate(monkeypatch):
    def two_modes(t):
        return np.logaddexp(*(stats.norm.logpdf(t, centre, 0.01).sum(axis=1) for centre in (0.2, 0.8)))

    def blind_at_first(target, cloud, log_weights, peaks, effort, rng):
        if not blinded:
            blinded.append(True)
            log_weights = np.where(cloud[..., 0] < 0, log_weights, -np.inf)
            peaks = peaks._replace(height=np.where(peaks.z[..., 0] < 0, peaks.height, -np.inf))
        return importance.refine(target, cloud, log_weights, peaks, effort, rng)

    blinded = []
    monkeypatch.setattr(integrate, "refine", blind_at_first)
    result = bp.fit(bp.Problem.from_likelihood(two_modes, dict.fromkeys("abcd", bp.Uniform(0, 1))), seed=1, workers=1)
    assert result.diagnostics["escalations"] == 1
    assert result.log_evidence == pytest.approx(np.log(2), abs=4 * result.log_evidence_error)


def test_many_data_sets_against_the_closed_form():
    problem, rng = rate(), np.random.default_rng(1)
    data = rng.poisson(np.geomspace(0.05, 20, 300)[:, None], (300, 8)).astype(float)
    total = data.sum(axis=1)
    truth = stats.nbinom.logpmf(total, 2, 0.5 / 8.5) + stats.multinomial.logpmf(data, total, np.full(8, 1 / 8))
    pulls = np.full(300, np.nan)
    for found in integrate_many(problem, data, None, rng):
        assert np.isnan(pulls[found.sets]).all()
        pulls[found.sets] = (found.log_evidence - truth[found.sets]) / found.error
    assert np.abs(pulls).max() < 4.5
    quick = integrate_quickly(problem, 1)[0]
    assert quick.log_evidence == pytest.approx(-16.3308, abs=4 * quick.error)


@pytest.mark.parametrize("shape", [-0.5, 0.3, 0.9])
def test_pareto_k_finds_the_shape_of_a_tail(shape):
    weights = stats.genpareto(shape).rvs((20, 10_000), random_state=1)
    assert pareto_k(weights).mean() == pytest.approx(shape, abs=4 * (1 + abs(shape)) / np.sqrt(20 * 300))


def test_a_mixture_draws_from_its_own_density():
    rng = np.random.default_rng(0)
    ridge = Mixture.normal(np.ones((1, 1)), np.array([[[0.5, -1.0]]]), np.array([[[[0.5, 0], [0.5, 0.1]]]]))
    mixture = Mixture.joined([(0.7, ridge.straightened(np.array([True, True]))), (0.3, Mixture.prior(1, 2))])
    assert mixture.in_cube[0].tolist() == [[True, True], [False, False]]
    z = mixture.draw(100_000, rng)
    weights = np.exp(stats.norm.logpdf(z, [0.3, -0.8], 0.5).sum(axis=2) - mixture.log_density(z))
    assert weights.mean() == pytest.approx(1, abs=4 * weights.std() / np.sqrt(weights.size))


@pytest.mark.parametrize(
    "options", [{"seed": -1}, {"seed": 1.5}, {"workers": 0}, {"live_points": 0}, {"time_limit": 0}]
)
def test_wrong_options_are_named(options):
    with pytest.raises(bp.InputError, match=f"{next(iter(options))}="):
        bp.fit(excess(), **options)
