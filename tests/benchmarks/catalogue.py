"""Catalogues against long runs, against kills, and on a known mixture. Name parts to run only those."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import bxa_plus as bp
from tests.benchmarks.baseline import data_folder, quiet
from tests.survey.made_up import differences, entries, simulate

FIELD_MODELS = ["powerlaw", "wabs", "torus+scattering"]
LIVE_POINTS = 400


def field(folder, every=2):
    table = bp.fit_catalogue(data_folder() / "xmm-field/sources.csv", folder, FIELD_MODELS, seed=1, spot_checks=0)
    print(f"xmm-field: {(table['status'] == 'ok').sum()} of {len(table)} sources ok (target: all)")
    sizes = [sum(path.stat().st_size for path in folder.glob(f"store/{part}")) for part in ("journals/*", "shared/*/*")]
    print(f"  {sizes[0] / len(table) / 1e3:.0f} kB a source, and {sizes[1] / 1e6:.1f} MB of shared responses")
    results, offsets = bp.load(folder), []
    for name in list(results)[::every]:
        for model, quick in results[name].items():
            long = bp.fit(quick.problem, seed=2, workers=1, live_points=LIVE_POINTS, progress=False)
            offsets.append(quick.log_evidence - long.log_evidence)
            if abs(offsets[-1]) > 0.07 or not long.reliable:
                print(f"  {name} {model}: {offsets[-1]:+.3f}", "(the long run is unreliable)" * (not long.reliable))
    print(
        f"  {len(offsets)} evidences against {LIVE_POINTS} live points: largest difference {np.abs(offsets).max():.3f} "
        f"(target 0.1), mean {np.mean(offsets):+.3f}, scatter {np.std(offsets):.3f}"
    )


def kills(folder, wanted=100):
    simulate(folder, [("powerlaw", {"log_norm": -4.7})] * 4 * wanted, with_background=False)
    undisturbed = bp.fit_catalogue(folder / "sources.csv", folder / "calm", "powerlaw", seed=1)
    arguments = ["catalogue", folder / "sources.csv", "--out", folder / "run", "--models", "powerlaw", "--workers", "2"]
    command = [sys.executable, "-c", "from bxa_plus.cli import app; app()", *arguments]
    rng, killed = np.random.default_rng(1), {"main": 0, "worker": 0}
    process = psutil.Popen([*command, "--seed", "1"], stdout=subprocess.DEVNULL)
    while sum(killed.values()) < wanted and process.poll() is None:
        # Most kills wait for progress, so that they land among fits and writes and not only among imports.
        goal = max(entries(folder / "run") + rng.integers(3), 1)
        while entries(folder / "run") < goal and process.poll() is None:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.03))
        workers = [child for child in process.children() if child.status() != psutil.STATUS_ZOMBIE]
        if workers and rng.random() < 0.7:
            workers[rng.integers(len(workers))].kill()
            killed["worker"] += 1
        else:
            process.kill()
            process.wait()
            killed["main"] += 1
            process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    status = process.wait()
    differing = differences(bp.load(folder / "run").table, undisturbed)
    same_bytes = (folder / "run/catalogue.fits").read_bytes() == (folder / "calm/catalogue.fits").read_bytes()
    print(f"Kills {killed}: exit status {status}, differing columns {differing} (target: none)")
    print(f"  {entries(folder / 'run')} fits stored for {len(undisturbed)} sources; same bytes: {same_bytes}")


def mixture(folder, n=300):
    """Parameters come from the priors of the fit, as the mixture's likelihood assumes."""
    rng, priors = np.random.default_rng(1), {"log_norm": bp.Uniform(-5.5, -4), "log_nh": bp.Uniform(20, 23.5)}
    truths = []
    for model in ["wabs"] * round(0.7 * n) + ["powerlaw"] * round(0.3 * n):
        values = {
            name: prior.ppf(rng.random()) for name, prior in priors.items() if model == "wabs" or name != "log_nh"
        }
        truths.append((model, values | {"gamma": rng.normal(1.95, 0.15)}))
    simulate(folder, truths)
    table = bp.fit_catalogue(folder / "sources.csv", folder / "run", ["powerlaw", "wabs"], priors, seed=1)
    row = bp.combine(table).table[1]
    print(
        f"Mixture of {n}: wabs {row['fraction']:.3f}, 90% from {row['fraction_lower']:.3f} to "
        f"{row['fraction_upper']:.3f} (target 0.7); best model of {np.mean(table['best_model'] == 'wabs'):.3f}"
    )


if __name__ == "__main__":
    quiet()
    parts = {part.__name__: part for part in (field, kills, mixture)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
