"""Goodness of fit, maxima and coverage on real responses: python -m tests.benchmarks.calibration_checks."""

import sys

import numpy as np
from sherpa.astro import ui

import bxa_plus as bp
from bxa_plus.calibration.ascent import Box, ascend
from bxa_plus.evidence.many import integrate_many
from bxa_plus.evidence.weights import normalised, resample
from bxa_plus.likelihood.protocols import FINE
from bxa_plus.selection.adequacy import fit_p_value
from bxa_plus.selection.predictive import Predictive
from tests.benchmarks.baseline import data_folder, quiet
from tests.benchmarks.calibration_speed import compared


def cluster():
    ui.clean()
    folder = data_folder() / "asca-sis"
    for load, name in (ui.load_pha, "sis0.pha"), (ui.load_arf, "sis0.arf"), (ui.load_rmf, "sis0.rmf"):
        load(str(folder / name))
    ui.notice(0.6, 9)
    (problem,) = bp.agn.problems(["wabs+scattering"], redshift=0.0767, galactic_nh=3e20).values()
    print(f"Cluster A2029 (target: rejected)\n{bp.goodness_of_fit(bp.fit(problem, 1, 1), seed=1)}")


def true_model(n=1000):
    result, rng, p = compared(["wabs+scattering"])["wabs+scattering"], np.random.default_rng(1), []
    problem, data = result.problem, Predictive.of(result.problem, result.theta).replicates(n, rng).astype(float)
    for found in integrate_many(problem, data, result.evidence.proposal, rng):
        for index, z, log_weights in zip(found.sets, found.z, found.log_weights, strict=True):
            theta = problem.from_normal(z[rng.permutation(resample(normalised(log_weights), 200, rng))])
            p.append(fit_p_value(problem.with_data(data[index]), theta, rng))
    rates = [np.mean(np.array(p) <= level) for level in (0.05, 0.01)]
    print(
        f"A true model is rejected in {rates[0]:.1%} of {n} at the 5% level and {rates[1]:.1%} at 1% (target: no more)"
    )


def global_maxima(n=40, starts=24):
    comparison, rng = compared(["powerlaw", "wabs+scattering", "torus+scattering"]), np.random.default_rng(1)
    calibration = bp.calibrate(comparison, n, seed=1, workers=1, maxima=True)
    for column, name in enumerate(comparison):
        box = Box(comparison[name].problem)
        data = np.array([calibration.problem(true, i, name).data for true in comparison for i in range(n)])
        points = box.from_normal(rng.standard_normal((len(data), starts, len(box.lo))))
        many = ascend(box, data, points, FINE, np.full(len(data), -np.inf))[1].max(axis=1)
        missed, failed = many - calibration.max_log_likelihood[..., column].ravel(), ~calibration.maxima.reliable
        print(
            f"{name}: {starts} random starts find a maximum higher by over 0.05 in {(missed > 0.05).sum()} of "
            f"{missed.size}, at most by {missed.max():.3f}; unreliable {failed[..., column].sum()}"
        )


def method(n=500):
    print(bp.check_method(compared(["powerlaw", "wabs"]), n, seed=1, workers=1))


if __name__ == "__main__":
    quiet()
    checks = {check.__name__: check for check in (cluster, true_model, global_maxima, method)}
    for name in sys.argv[1:] or checks:
        checks[name]()
