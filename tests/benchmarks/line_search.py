"""The line search's error rates on real responses: python -m tests.benchmarks.line_search [check] [spectra]."""

import sys
import time
from dataclasses import replace

import numpy as np
from astropy.table import Table
from scipy.special import ndtr

import bxa_plus as bp
from bxa_plus.agn.building import problems_on
from bxa_plus.calibration.lines.search import Search, upcrossing_bound
from bxa_plus.calibration.lines.significance import tail
from bxa_plus.evidence.many import integrate_many
from bxa_plus.evidence.weights import normalised, resample
from bxa_plus.likelihood.background import SmoothBackground
from bxa_plus.selection.predictive import Predictive
from bxa_plus.session.backgrounds import with_smooth_background
from bxa_plus.session.files import load_spectrum
from tests.benchmarks.baseline import data_folder, quiet

REDSHIFT, WIDTH = 0.605, 0.01


def chandra():
    dataset = load_spectrum(data_folder() / "chandra-cdfs-179/179.pi")
    return bp.fit(problems_on({1: dataset}, "wabs+scattering", REDSHIFT, 8.8e19)["wabs+scattering"], 1, 1)


def searches(problem, data, guide, rng, redshift):
    """What `line_search` prepares, for each row of data after a fit of its own."""
    for found in integrate_many(problem, data, guide, rng):
        for index, z, log_weights in zip(found.sets, found.z, found.log_weights, strict=True):
            theta = problem.from_normal(z[rng.permutation(resample(normalised(log_weights), 200, rng))])
            yield Search.on(problem.with_data(data[index]), theta, None, WIDTH, redshift, "emission")


def global_p(search, rng):
    return search.global_tail(search.statistic(None), 0.25, 400, "direct", rng).value


def report(title, p, target):
    p = np.array(p)
    rate = (p < 0.05).mean()
    error = np.sqrt(rate * (1 - rate) / p.size)
    print(f"{title}: {rate:.1%} ± {error:.1%} of {p.size} below 0.05, {(p < 0.01).mean():.1%} below 0.01 ({target})")


def no_line(n=2000):
    result, rng = chandra(), np.random.default_rng(1)
    data = Predictive.of(result.problem, result.theta).replicates(n, rng).astype(float)
    found = searches(result.problem, data, result.evidence.proposal, rng, REDSHIFT)
    report("Chandra, no line", [global_p(search, rng) for search in found], "target 3 to 6.5%")


def with_line(n=300):
    result, rng = chandra(), np.random.default_rng(2)
    predictive, search = Predictive.of(result.problem, result.theta), on_real_data(result)
    profiles = type(search.profiles).on(result.problem, result.theta[:100], (6, 7), WIDTH, REDSHIFT, "emission")
    line = 0.22 * profiles.weak(np.array([6.4]))[0]

    def largest_t(data):
        return search.statistic(None)(search.bank.log_ratios(np.add.reduceat(data, search.starts, axis=1)))

    def simulated(count):
        return (predictive.replicates(count, rng) + rng.poisson(line, (count, line.size))).astype(float)

    direct = (largest_t(simulated(4000)) > np.quantile(largest_t(predictive.replicates(4000, rng)), 0.95)).mean()
    found = searches(result.problem, simulated(n), result.evidence.proposal, rng, REDSHIFT)
    report("Chandra, 220 eV at 6.4 keV", [global_p(one, rng) for one in found], f"direct simulation {direct:.1%}")


def on_real_data(result):
    return Search.on(result.problem, result.theta[:400], None, WIDTH, REDSHIFT, "emission")


def pn_background(n=400):
    """The true background has the shape of all the field's together. Both regions are drawn, and the curve relearnt."""
    folder, rng = data_folder() / "xmm-field", np.random.default_rng(3)
    rows = Table.read(folder / "sources.csv")
    datasets = [
        load_spectrum(*(folder / row[key] for key in ("spectrum", "background", "arf", "rmf")), 0.5, 10) for row in rows
    ]
    spectra = [dataset.background_spectrum(dataset.backgrounds) for dataset in datasets]
    alike = [one for one in spectra if one.counts.size == spectra[0].counts.size]
    own = spectra[0]
    pooled = replace(own, counts=sum(one.counts for one in alike), source_exposure=own.exposure)
    shape = SmoothBackground.learn([pooled], bp.Smooth()).curve
    base = problems_on({1: datasets[0]}, "powerlaw", 0.0, 2e20)["powerlaw"]
    source = base.likelihood.model(np.array([[-5.0, 1.9]]))[0]
    for source_counts, background_counts, ratio in (500, 1000, 5), (1000, 10_000, 1):
        p, background = [], shape / shape.sum() * background_counts
        for _ in range(n):
            drawn = replace(own, counts=rng.poisson(background * ratio) * 1.0, source_exposure=own.exposure / ratio)
            problem = with_smooth_background(base, SmoothBackground.learn([drawn], bp.Smooth()))
            data = rng.poisson(background + source / source.sum() * source_counts)[None] * 1.0
            p += [global_p(search, rng) for search in searches(problem, data, None, rng, 0.0)]
        title = f"pn, {source_counts} source and {background_counts} background counts, {ratio} times the area"
        report(title, p, "target 3 to 6.5%")


def far_tail(n=100_000):
    search, rng = on_real_data(chandra()), np.random.default_rng(4)
    crossings = search.upcrossings(rng)[0]
    for t, methods in (17.5, ("importance", "direct")), (34.0, ("importance",)):
        for method in methods:
            start, precision = time.process_time(), 0.03 if t < 20 else 0.1
            found = tail(search.bank, search.predictive, search.statistic(None), t, t**0.5, precision, n, method, rng)
            print(
                f"T = {t}, {method}: p = {found.value:.3g} ± {found.error:.2g} from {found.n} replicates in "
                f"{time.process_time() - start:.1f} s; upcrossings {upcrossing_bound(t, crossings):.3g}"
            )
    print(f"(5σ is {ndtr(-5):.3g}; target 20% within two minutes)")


if __name__ == "__main__":
    quiet()
    checks = {check.__name__: check for check in (far_tail, with_line, pn_background, no_line)}
    for name in sys.argv[1:2] or checks:
        checks[name](*map(int, sys.argv[2:]))
