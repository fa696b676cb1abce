"""How fast catalogues are, and how they scale. Name parts to run only those, or `small` for a quick trial."""

import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from astropy.table import Table
from sherpa.astro import ui

import bxa_plus as bp
from bxa_plus.session.files import load_spectrum
from tests.benchmarks.baseline import data_folder, quiet, run_bxa
from tests.benchmarks.catalogue import FIELD_MODELS
from tests.survey.made_up import simulate

SCALE = 0.05 if "small" in sys.argv else 1
# A BXA fit is stopped here, which makes the ratio a lower bound.
BXA_SECONDS = 60 * SCALE


def timed(sources, out, models="powerlaw", **options):
    """Seconds from the call to the written catalogue, and the peak memory of this process with its workers in MB."""
    me, peak, ended = psutil.Process(), 0, threading.Event()

    def watch():
        nonlocal peak
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in [me, *me.children(recursive=True)]))

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    try:
        table = bp.fit_catalogue(sources, out, models, seed=1, progress=False, **options)
    finally:
        ended.set()
    assert (table["status"] == "ok").all()
    return time.perf_counter() - start, peak / 1e6


def simulated(folder, n):
    """Twenty different spectra under `n` names."""
    twenty = simulate(folder / "spectra", [("powerlaw", {"log_norm": -4.7})] * 20, with_background=False)
    table = twenty[[number % 20 for number in range(int(n * SCALE))]]
    table["name"] = [f"source {number}" for number in range(len(table))]
    table["spectrum"] = [str(folder / "spectra" / name) for name in table["spectrum"]]
    return table


def bxa_loop(row):
    """The same three models on ungrouped channels with wstat, which spares BXA a background model."""
    start, stopped = time.perf_counter(), False
    ui.clean()
    ui.set_data(1, load_spectrum(*(row[key] for key in ("spectrum", "background", "arf", "rmf"))).data)
    ui.set_stat("wstat")
    for model, problem in bp.agn.problems(FIELD_MODELS, "free", row["galactic_nh"], background="wstat").items():
        ui.set_source(source := bp.agn.source(model, "free", row["galactic_nh"]))
        priors = {getattr(source, name): prior for name, prior in zip(problem.names, problem.priors, strict=True)}
        found = run_bxa(priors, time_limit=BXA_SECONDS)
        stopped |= found.seconds > BXA_SECONDS
        print(f"  BXA, {row['name']}, {model}: {found.seconds:.1f} s")
    return time.perf_counter() - start, stopped


def against_bxa(folder):
    sources = Table.read(data_folder() / "xmm-field/sources.csv")[:: round(3 / SCALE)]
    for key in ("spectrum", "background", "arf", "rmf"):
        sources[key] = [str(data_folder() / "xmm-field" / name) for name in sources[key]]
    ours = timed(sources, folder, FIELD_MODELS, workers=1)[0] / len(sources)
    theirs, stopped = bxa_loop(sources[len(sources) // 2])
    print(
        f"{len(sources)} sources of xmm-field: {3600 / ours:.0f} an hour on a core, or {1e6 * ours / 3600:.0f} core "
        f"hours a million. That is {'over ' * stopped}{theirs / ours:.0f} times BXA's rate (target 50, goal 200)"
    )


def sizes(folder):
    (small, few), (large, many) = (timed(simulated(folder, n), folder / str(n), workers=2) for n in (200, 2000))
    start_up = timed(simulated(folder, 2 / SCALE), folder / "start", workers=2)[0]
    print(
        f"Time for each of 2000 sources over each of 200: {large / small / 10:.2f}, or "
        f"{(large - start_up) / (small - start_up) * 198 / 1998:.2f} without the {start_up:.1f} s of starting workers "
        f"(target 0.8 to 1.2). Memory {few:.0f} and {many:.0f} MB"
    )


def workers(folder):
    from distributed import Client, LocalCluster

    sources, start = simulated(folder, 300), simulated(folder, 2 / SCALE)
    for kind in ("local", "Dask"):
        seconds = []
        for n in (1, 2):
            options = {"n_workers": n * (kind == "Dask"), "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(threads_per_worker=1, **options) as cluster, Client(cluster) as client:
                chosen = {"executor": client} if kind == "Dask" else {"workers": n}
                seconds += [timed(table, folder / f"{kind}{n}-{len(table)}", **chosen)[0] for table in (sources, start)]
        one, start_one, two, start_two = seconds
        print(
            f"Two workers over one, {kind}: {one / two:.2f} on {len(sources)} sources, or "
            f"{(one - start_one) / (two - start_two):.2f} without the start of workers (target 1.7)"
        )


if __name__ == "__main__":
    quiet()
    parts = {part.__name__: part for part in (against_bxa, sizes, workers)}
    for chosen_part in [name for name in sys.argv[1:] if name != "small"] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen_part](Path(scratch))
