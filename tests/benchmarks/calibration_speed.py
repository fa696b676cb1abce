"""The cost of calibration against BXA and Sherpa, on one core: python -m tests.benchmarks.calibration_speed [n].

`n` is the number of spectra for each of the ten truths, and 100 by default. `--growth` instead runs a smaller job at
two sizes, to show how time and memory grow.
"""

import sys
import time
import tracemalloc

import matplotlib
import numpy as np
from sherpa.astro import ui

import bxa_plus as bp
from bxa_plus.evidence.many import ROUTES
from tests.benchmarks.baseline import bxa_wabs_seconds, data_folder, quiet, reference_session

SHERPA_REPLICATES = 100


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def compared(models):
    ui.clean()
    ui.load_pha(str(data_folder() / "chandra-cdfs-179/179.pi"))
    ui.notice(0.5, 8)
    return bp.compare(bp.agn.problems(models, redshift=0.605, galactic_nh=8.8e19), seed=1, workers=1)


def ten_models(n):
    comparison, fitting = timed(lambda: compared("all"))
    found, seconds = timed(lambda: bp.calibrate(comparison, n, seed=1, workers=1))
    count, routes = found.log_evidence.size, np.bincount(found.evidences.route.ravel(), minlength=len(ROUTES))
    print(f"{count} evidences: {seconds:.1f} s, {1e3 * seconds / count:.2f} ms each, after {fitting:.1f} s of fits")
    print(f"  routes {dict(zip(ROUTES, routes.tolist(), strict=True))}, unreliable {(~found.reliable).sum()}")
    if n >= 100:
        bxa = bxa_wabs_seconds()
        print(f"  {seconds * 100 / n / bxa:.2f} BXA fits of wabs, at {bxa:.1f} s each (target 10, goal 1)")


def p_value(n):
    """Both sides fit the same XSPEC models to the same counts, without a background, which plot_pvalue ignores."""
    priors = reference_session("wabs")
    ui.set_stat("cstat")
    primary, obscurer, galactic = map(ui.get_model_component, ("primary", "obscurer", "galactic"))
    null, alternative = galactic * primary, galactic * obscurer * primary
    results = []
    for model in null, alternative:
        ui.set_source(model)
        own = {parameter: prior for parameter, prior in priors.items() if any(parameter is p for p in model.pars)}
        results.append(bp.fit(bp.from_session(own, background="ignore"), seed=1, workers=1))
    found, ours = timed(lambda: bp.ppp(*results, n=n, seed=1, workers=1))
    results[1].apply()
    matplotlib.use("agg")
    response = ui.get_response()
    _, theirs = timed(lambda: ui.plot_pvalue(null, alternative, conv_model=response, num=SHERPA_REPLICATES, numcores=1))
    ours, theirs = 1e3 * ours / n, 1e3 * theirs / SHERPA_REPLICATES
    print(f"ppp: {ours:.2f} ms a replicate ({found.failed} failed); plot_pvalue: {theirs:.1f} ms")
    print(f"  {theirs / ours:.0f} times faster (target 10, goal 100)")


def growth():
    pair = compared(["powerlaw", "wabs"])
    calls = {
        "calibrate": lambda n: bp.calibrate(pair, n, seed=1, workers=1),
        "ppp": lambda n: bp.ppp(*pair.values(), n, seed=1, workers=1),
    }
    for name, call in calls.items():
        for n in 1000, 10_000:
            tracemalloc.start()
            seconds = timed(lambda call=call, n=n: call(n))[1]
            print(f"{name}, n = {n}: {seconds:.1f} s, at most {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
            tracemalloc.stop()


if __name__ == "__main__":
    quiet()
    if "--growth" in sys.argv:
        growth()
    else:
        size = int(sys.argv[1]) if sys.argv[1:] else 100
        p_value(10 * size)
        ten_models(size)
