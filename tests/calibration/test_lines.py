import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from tests.calibration.toys import agrees, fitted, known


def is_within_errors(tail, exact):
    return abs(tail.value - exact) < 4 * tail.error


def one_high_bin(bins, count):
    return known(np.where(np.arange(bins) == bins // 2, count, 32), 32.0)


@pytest.mark.parametrize(
    ("count", "t", "p", "limit", "bayes_factor"),
    [
        (49, 7.75627, 0.00311129, 30, 1 / 0.0373346),
        (54, 12.5108, 0.000241598, 30, 1 / 0.00376602),
        (60, 19.4330, 6.40689e-6, 30, 1 / 0.000163896),
        (65, 26.1247, 2.01260e-7, 60, 158501),
    ],
)
def test_known_place_against_the_exact_tail(count, t, p, limit, bayes_factor):
    found = bp.line_search(one_high_bin(1, count), 0.5, equivalent_width=bp.Uniform(0, limit / 32), seed=1)
    assert found.likelihood_ratio == pytest.approx(t, abs=0.02)
    assert is_within_errors(found.global_p, p)
    assert found.global_p.error < 0.1 * found.value
    assert 1 / found.bayes_bound == pytest.approx(bayes_factor, rel=0.01)
    assert found.equivalent_width == pytest.approx(count / 32 - 1, rel=0.01)
    beyond = stats.gamma.sf(32 * (1 + found.table["upper_limit"][0]), count + 1) / stats.gamma.sf(32, count + 1)
    assert beyond == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(("bins", "count", "p"), [(100, 70, 4.37573e-7), (650, 54, 0.145345), (650, 60, 0.00415583)])
def test_free_place_against_the_exact_tail(bins, count, p):
    found = bp.line_search(one_high_bin(bins, count), seed=1)
    assert is_within_errors(found.global_p, p)
    assert is_within_errors(found.local_p, stats.poisson.sf(count - 1, 32))
    assert found.energy == pytest.approx(bins // 2 + 0.5)


def test_upcrossings_of_a_gaussian_line_in_white_noise():
    x, mean = np.arange(360) + 0.5, 1e4
    shape = np.exp(-0.5 * ((x - 180) / 6) ** 2)

    def search(sigma):
        counts = np.round(mean + sigma * np.sqrt(mean) * shape / np.linalg.norm(shape))
        return bp.line_search(known(counts, mean), (30, 330), 6, precision=0.04, seed=1)

    # A line between two trial energies loses a little.
    t = search(3).likelihood_ratio
    assert 0.96 * 9 < t < 9.05
    found = search(3 * np.sqrt(9 / t))
    assert found.upcrossings[0] == pytest.approx(3.41293, abs=4 * found.upcrossings[1])
    assert found.upcrossing_p == pytest.approx(0.06386, rel=0.12)
    assert is_within_errors(found.global_p, 0.0625)


@pytest.mark.parametrize("kind", ["emission", "absorption"])
def test_bayes_factor_and_ratio_against_a_fit_of_the_line(kind):
    x, width, sign = np.arange(150) + 0.5, 2.0, 1 if kind == "emission" else -1
    fine = (np.arange(750) + 0.5) / 5
    priors = {"rate": bp.LogUniform(1, 1000), "slope": bp.Gaussian(1, 0.1)}
    depths = np.geomspace(1e-4, 50, 300)
    growth = -np.expm1(-depths[:, None] * np.exp(-0.5 * ((fine - 75) / width) ** 2)).sum(axis=1) / 5

    def continuum(t):
        return t[:, :1] * np.exp(-t[:, 1:2] * x / 100)

    def with_line(t):
        shape = np.exp(-0.5 * ((fine - t[:, 3:]) / width) ** 2)
        depth = np.interp(t[:, 2:3], growth, depths)
        factor = 1 + t[:, 2:3] * shape / (width * np.sqrt(2 * np.pi)) if sign > 0 else np.exp(-depth * shape)
        return continuum(t) * factor.reshape(len(t), -1, 5).mean(axis=2)

    counts = np.random.default_rng(2).poisson(with_line(np.array([[40, 1, 2.4 if sign > 0 else 3.4, 60]]))[0])
    null, strength = fitted(counts, continuum, priors), bp.Uniform(0, 5)
    line = fitted(counts, with_line, priors | {"strength": strength, "energy": bp.Uniform(20, 130)})
    found = bp.line_search(null, (20, 130), width, kind=kind, equivalent_width=strength, seed=1)
    assert found.log_bayes_factor > 1
    assert found.log_bayes_factor == pytest.approx(line.log_evidence - null.log_evidence, abs=0.25)
    assert found.energy_interval(0.68) == pytest.approx(np.quantile(line.samples["energy"], [0.16, 0.84]), abs=0.3)
    assert found.likelihood_ratio == pytest.approx(bp.ppp(null, line, 1, 1, 1).observed, rel=0.05)


@pytest.mark.parametrize("equivalent_width", [5, 100])
def test_a_strong_line_is_measured_against_the_continuum_beneath_it(equivalent_width):
    x, strength = np.arange(150) + 0.5, bp.Uniform(0, 200)
    priors, shape = {"rate": bp.LogUniform(1, 1e4), "slope": bp.Uniform(0, 4)}, stats.norm.pdf(x, 120.5, 2)

    def predict(t):
        return t[:, :1] * np.exp(-t[:, 1:2] * x / 100) * (1 + t[:, 2:].sum(axis=1, keepdims=True) * shape)

    counts = np.random.default_rng(1).poisson(predict(np.array([[200, 2, equivalent_width]]))[0])
    null, line = fitted(counts, predict, priors), fitted(counts, predict, priors | {"strength": strength})
    found, samples = bp.line_search(null, 120.5, 2, equivalent_width=strength, seed=1), line.samples["strength"]
    measured = found.equivalent_width, found.table["upper_limit"][0]
    assert measured == pytest.approx(np.quantile(samples, [0.5, 0.9]), abs=0.5 * np.std(samples))
    assert found.log_bayes_factor == pytest.approx(line.log_evidence - null.log_evidence, rel=0.02)


@pytest.mark.parametrize("statistic", ["maximum", "average"])
@pytest.mark.parametrize("background", ["smooth", "wstat"])
def test_weighted_and_direct_replicates_agree(quasar, background, statistic):
    result = quasar(["powerlaw"], background)["powerlaw"]
    options = {"statistic": statistic, "max_simulations": 3000, "precision": 0.05, "seed": 1}
    direct, weighted = (bp.line_search(result, (2, 5), method=m, **options).global_p for m in ("direct", "importance"))
    assert (direct.method, weighted.method) == ("direct", "importance")
    assert abs(direct.value - weighted.value) < 4 * np.hypot(direct.error, weighted.error)


@pytest.mark.parametrize("own_background", [False, True])
def test_a_line_that_sherpa_folds_is_recovered(quasar_data, own_background):
    ui, z, equivalent_width = quasar_data, 0.158, 0.15
    ui.set_stat("cstat")
    source, line = ui.create_model_component("powlaw1d", "source"), ui.create_model_component("normgauss1d", "line")
    source.ampl, source.gamma, line.pos, line.fwhm = 0.01, 2, 4 / (1 + z), 0.02
    line.ampl = equivalent_width / (1 + z) * 0.01 * line.pos.val**-2
    priors = {source.ampl: bp.LogUniform(1e-4, 1), source.gamma: bp.Uniform(1, 3)}
    if own_background:
        ui.set_bkg_source(sky := ui.create_model_component("const1d", "sky"))
        sky.c0 = 0.01
        sky.c0.freeze()
        ui.get_bkg().ungroup()
    ui.set_source(source + line)
    ui.get_data().counts = np.round(ui.get_data().eval_model(ui.get_model()))
    ui.set_source(source)
    result = bp.fit(bp.from_session(priors, background="auto" if own_background else "ignore"), seed=1, workers=1)
    found = bp.line_search(result, (2, 7), redshift=z, seed=1)
    assert found.energy == pytest.approx(4, abs=0.02)
    assert found.equivalent_width == pytest.approx(equivalent_width, rel=0.08)
    assert found.sigma > 5
    assert found.value > 0


def test_false_lines_are_no_commoner_than_the_level():
    x, rng, n = np.arange(40) + 0.5, np.random.default_rng(3), 60
    priors = {"rate": bp.LogUniform(0.1, 100), "slope": bp.Uniform(0, 3)}
    p = []
    for seed in range(n):
        counts = rng.poisson(6 * np.exp(-x / 20))
        result = fitted(counts, lambda t: t[:, :1] * np.exp(-t[:, 1:] * x / 40), priors)
        p.append(bp.line_search(result, width=1, precision=0.3, max_simulations=200, seed=seed).value)
    assert stats.kstest(p, "uniform").pvalue > 0.001
    assert agrees(np.mean(np.array(p) < 0.1), 0.1, n)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"energy": 30}, "no fitted counts"),
        ({"energy": (5, 2)}, "energy="),
        ({"width": -1}, "width="),
        ({"redshift": -1}, "redshift="),
        ({"kind": "edge"}, "kind="),
        ({"kind": "absorption", "equivalent_width": bp.Uniform(0, 9)}, "larger width"),
        ({"level": 90}, "level="),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.line_search(one_high_bin(10, 40), **options)
