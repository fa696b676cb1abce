"""Do 90% intervals cover, with the smooth background learnt afresh for each faint source?

`python -m tests.benchmarks.background_coverage [sources] [setting]`. Both spectra come from a shape that is no spline,
and the source region's level and tilt differ at random by what the default allows. Grouped wstat sees the same spectra.
"""

import sys

import numpy as np
from sherpa.astro import ui

import bxa_plus as bp
from bxa_plus.evidence.many import integrate_quickly
from bxa_plus.evidence.weights import normalised
from bxa_plus.threads import one_blas_thread
from tests.benchmarks.baseline import quiet
from tests.spectra import made_up_arf, made_up_pha, made_up_rmf

# The background region's area over the source region's, and the background's share of a median source's counts.
SETTINGS = {"equal": (1, 0.9), "typical": (10, 0.5), "sparse": (3, 0.2)}
CHANNELS, MEDIAN_COUNTS, FALSE_SELECTION = 200, 60, 0.05
PRIORS = {"log_norm": bp.Uniform(-4.6, -3.6), "log_nh": bp.Uniform(20, 23.5)}


def problems(background):
    return bp.agn.problems("powerlaw,wabs", 0.5, 1e20, background=background, priors=PRIORS)


def background_shape(energy):
    lines = sum(
        height * np.exp(-0.5 * ((energy - at) / 0.08) ** 2) for at, height in ((1.49, 3), (7.5, 1.5), (8.05, 4))
    )
    return 0.6 + energy**-1.4 + lines


def groups_of(counts, least=5):
    grouping, held = np.full(counts.size, -1), least
    for channel, count in enumerate(counts):
        if held >= least and (channel == 0 or counts[channel:].sum() >= least):
            grouping[channel], held = 1, 0
        held += count
    return grouping


def analyse(data, seed):
    """ln B for absorption and the absorbed model's evidence, with the smooth model and with grouped wstat."""
    found = []
    for treatment in ("smooth", "wstat"):
        data.grouping, data.grouped = groups_of(data.get_background().counts), treatment == "wstat"
        plain, absorbed = (integrate_quickly(problem, seed, 300)[0] for problem in problems(treatment).values())
        found.append((absorbed.log_evidence - plain.log_evidence, absorbed))
    return found


def run(setting, sources):
    ratio, share = SETTINGS[setting]
    data = made_up_pha(channels=CHANNELS)
    data.set_response(made_up_arf(300), made_up_rmf(CHANNELS, 300, width=0.07))
    data.units = "energy"
    ui.set_data(data)
    ui.set_bkg(made_up_pha(channels=CHANNELS, backscal=float(ratio)))
    generators, rng = problems("ignore"), np.random.default_rng(list(SETTINGS).index(setting))
    typical = np.median(generators["wabs"].predict(generators["wabs"].prior_draws(500)).sum(axis=1))
    data.exposure = data.get_background().exposure = data.exposure * MEDIAN_COUNTS / typical
    generators = problems("ignore")
    root = np.sqrt((data.get_rmf().e_min + data.get_rmf().e_max) / 2)
    rate = background_shape(root**2)
    rate *= MEDIAN_COUNTS * share / (1 - share) / rate.sum()
    slope = (2 * root - root.min() - root.max()) / np.ptp(root)

    def simulated(name):
        theta = generators[name].transform(rng.random((1, len(generators[name].names))))
        here = rate * np.exp(0.1 * rng.standard_normal() + 0.05 * rng.standard_normal() * slope)
        data.counts = rng.poisson(generators[name].predict(theta)[0] + here).astype(float)
        data.get_background().counts = rng.poisson(rate * ratio).astype(float)
        return theta[0], analyse(data, int(rng.integers(2**31)))

    null = np.array([[factor for factor, _ in simulated("powerlaw")[1]] for _ in range(sources // 2)])
    factors, ranks = [], []
    for _ in range(sources):
        theta, found = simulated("wabs")
        factors.append([factor for factor, _ in found])
        ranks.append([normalised(e.log_weights) @ (e.theta[:, : theta.size] < theta) for _, e in found])
    covered = (np.abs(np.array(ranks) - 0.5) < 0.45).mean(axis=0)
    detected = np.array(factors) > np.quantile(null, 1 - FALSE_SELECTION, axis=0)
    print(f"{setting}: areas 1:{ratio}, {share:.0%} background, {sources} sources (target: cover 86–94%)")
    for name, cover, rate_found in zip(("smooth", "grouped wstat"), covered, detected.mean(axis=0), strict=True):
        cells = "  ".join(f"{n} {c:.1%}" for n, c in zip(generators["wabs"].names, cover, strict=True))
        print(f"  {name:14} {cells}  absorption found {rate_found:.1%} ({FALSE_SELECTION:.0%} false)", flush=True)


if __name__ == "__main__":
    quiet()
    with one_blas_thread():
        for name in sys.argv[2:] or SETTINGS:
            run(name, int(sys.argv[1]) if sys.argv[1:] else 2000)
