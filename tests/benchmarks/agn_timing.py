"""All ten AGN models against one BXA fit of wabs, on one core. With --without-bxa, only ours are timed."""

import sys
import time

from sherpa.astro import ui
from threadpoolctl import threadpool_limits

import bxa_plus as bp
from tests.benchmarks.baseline import bxa_wabs_seconds, data_folder, quiet


def ten_models_seconds():
    ui.load_pha(str(data_folder() / "chandra-cdfs-179/179.pi"))
    ui.notice(0.5, 8)
    with threadpool_limits(1):
        start = time.perf_counter()
        comparison = bp.compare(bp.agn.problems("all"), seed=1, workers=1)
        seconds = time.perf_counter() - start
    print(comparison)
    return seconds


if __name__ == "__main__":
    quiet()
    ours = ten_models_seconds()
    print(f"Ten models, built and fitted: {ours:.1f} s")
    if "--without-bxa" not in sys.argv:
        theirs = bxa_wabs_seconds()
        print(f"One BXA fit of wabs: {theirs:.1f} s. Ratio {ours / theirs:.2f} (target: at most 1)")
