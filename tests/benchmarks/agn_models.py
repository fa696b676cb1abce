"""The AGN models on simulated sources: coverage of intervals, and reflection-dominated spectra.

python -m tests.benchmarks.agn_models coverage [sources] [model] [lowest log_norm] [highest log_norm]
python -m tests.benchmarks.agn_models reflection
"""

import sys

import numpy as np
from scipy import stats
from sherpa.astro import ui

import bxa_plus as bp
from tests.agn.sources import build, column_quadrature, observed, ranks_of_truth
from tests.benchmarks.baseline import data_folder, quiet


def coverage(sources=1000, model="torus+pexmon+scattering", lowest=-7, highest=-4):
    priors = {"log_norm": bp.Uniform(float(lowest), float(highest))}
    problem = build(model, redshift=0.605, galactic_nh=8.8e19, background="auto", priors=priors)
    truth = problem.transform(np.random.default_rng(1).random((int(sources), len(problem.names))))
    data = problem.simulate(truth, seed=2).astype(float)
    ranks, reliable = ranks_of_truth(problem, truth, data, seed=3)
    covered, counts = np.abs(ranks - 0.5) < 0.45, data.sum(axis=1)
    hardness = data[:, problem.likelihood.segments[0].lo > 2].sum(axis=1) / counts
    print(f"{model}, log_norm from {lowest} to {highest}: {(~reliable).sum()} unreliable, all counted")
    subsets = {"all (target 86-94%)": np.ones(len(data), dtype=bool)}
    for name, values in {"counts": counts, "share above 2 keV": hardness}.items():
        for third in np.array_split(np.argsort(values), 3):
            subsets[f"{name} {values[third].min():.3g} to {values[third].max():.3g}"] = third
    for name, rows in subsets.items():
        hits = covered[rows]
        lo, hi = np.array(stats.binom.interval(0.99, len(hits), 0.9)) / len(hits)
        print(f"{name:40} N_H {hits[:, 0].mean():.1%}  L {hits[:, 1].mean():.1%}  99% binomial range {lo:.1%}-{hi:.1%}")


def has_two_modes(probability):
    """Whether a valley under a third of both peaks has at least 5% of the posterior on each side."""
    left, right = np.maximum.accumulate(probability), np.maximum.accumulate(probability[::-1])[::-1]
    return bool(((probability < np.minimum(left, right) / 3) & (np.abs(np.cumsum(probability) - 0.5) < 0.45)).any())


def reflection():
    for model, values in {
        "torus+scattering": {"log_scattered": -4},
        "torus+pexmon+scattering": {"log_scattered": -4, "log_reflected": -1},
        "wabs+mirror": {"log_mirror": -1.5},
    }.items():
        problem = build(model, redshift=0.605, background="auto")
        results = [bp.fit(observed(problem, 1000, s, log_nh=25, **values), seed=s, workers=1) for s in range(3)]
        found = " ".join(f"{r.obscuration()['probability'][1]:.3f}{'?' * (not r.reliable)}" for r in results)
        print(f"{model}, log N_H 25, 1000 counts: P(Compton-thick) {found}")

    problem = build("torus+scattering", redshift=0.605)
    solve = column_quadrature(problem, {"gamma": 10, "log_nh": 120, "log_scattered": 48})
    errors, spectra = [], [observed(problem, 40, seed, log_nh=24.5, log_scattered=-2.5) for seed in range(60)]
    for seed, spectrum in enumerate(spectra):
        log_evidence, columns, probability = solve(spectrum.data)
        thick = probability[columns > 24].sum()
        if has_two_modes(probability) and 0.05 < thick < 0.95 and len(errors) < 20:
            result = bp.fit(spectrum, seed=seed, workers=1)
            errors.append((result.log_evidence - log_evidence, result.obscuration()["probability"][1] - thick))
            print(f"seed {seed}: P(Compton-thick) by quadrature {thick:.3f}, error {errors[-1][1]:+.3f}")
    worst = np.abs(errors).max(axis=0)
    print(f"{len(errors)} spectra with two modes: largest error of ln Z {worst[0]:.3f}, of that P {worst[1]:.3f}")


if __name__ == "__main__":
    quiet()
    ui.load_pha(str(data_folder() / "chandra-cdfs-179/179.pi"))
    ui.notice(0.5, 8)
    for task in (
        [{"coverage": coverage, "reflection": reflection}[sys.argv[1]]] if sys.argv[1:] else [coverage, reflection]
    ):
        task(*sys.argv[2:])
