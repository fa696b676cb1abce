"""A calorimeter's response, and two workers: `python -m tests.benchmarks.large_jobs [name ...]`."""

import resource
import sys
import time

import numpy as np
from sherpa.astro import ui

import bxa_plus as bp
from tests.benchmarks.analyses import set_up
from tests.benchmarks.baseline import component, data_folder, quiet
from tests.spectra import made_up_arf, made_up_pha, made_up_rmf


def calorimeter():
    """60,000 channels and energies, with 440 elements in each row of the RMF."""
    data = made_up_pha(channels=60_000, exposure=1e5)
    data.set_response(made_up_arf(60_000), made_up_rmf(60_000, 60_000, width=0.008))
    data.units = "energy"
    ui.set_data(data)
    ui.set_stat("cstat")
    gas, model = bp.Tbabs("gas"), component("powlaw1d", "pl")
    gas.nH, model.gamma, model.ampl = 0.3, 1.8, 1e-3
    ui.set_source(gas * model)
    data.counts = np.random.default_rng(0).poisson(data.eval_model(ui.get_model())).astype(float)
    start = time.perf_counter()
    priors = {gas.nH: bp.LogUniform(1e-2, 1e2), model.gamma: bp.Uniform(1, 3), model.ampl: bp.LogUniform(1e-6, 1e-1)}
    result = bp.fit(bp.from_session(priors), seed=1, workers=1, progress=False)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"60,000 channels, {data.get_rmf().matrix.size:,} elements: {seconds:.1f} s, {peak:.2f} GB (limit 4)\n{result}"
    )


def two_workers():
    """XSPEC's zphabs with a free redshift, which stays on the loop."""

    def free_redshift():
        ui.load_pha(str(data_folder() / "chandra-cdfs-179/179.pi"))
        ui.notice(0.5, 8)
        ui.set_stat("wstat")
        gas, model = component("xszphabs", "gas"), component("xspowerlaw", "pl")
        ui.set_source(gas * model)
        return {
            gas.nH: bp.LogUniform(0.1, 100),
            gas.redshift: bp.Uniform(0.3, 1),
            model.norm: bp.LogUniform(1e-8, 1e-3),
        }

    seconds, values = [], []
    for workers in (1, 2):
        priors, start = set_up(free_redshift), time.perf_counter()
        values.append(bp.fit(bp.from_session(priors), seed=1, workers=workers, progress=False).log_evidence)
        seconds.append(time.perf_counter() - start)
    print(f"One worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times (floor 1.7)")
    print(f"The same ln Z: {values[0] == values[1]}")


if __name__ == "__main__":
    quiet()
    for job in (calorimeter, two_workers):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
