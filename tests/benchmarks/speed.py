"""One evidence, and one inside calibrate, against BXA in the same run: `python -m tests.benchmarks.speed`."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import bxa_plus as bp
from tests.benchmarks.baseline import REFERENCE_EVIDENCES, data_folder, quiet, reference_session, run_bxa, timed_fits


def one_evidence():
    ratios, baselines = [], {}
    for model, truth in REFERENCE_EVIDENCES.items():
        seconds, result = timed_fits(reference_session(model))
        theirs = baselines[model] = run_bxa(reference_session(model))
        ratios.append(theirs.seconds / seconds)
        print(
            f"{model:16} ours {seconds:.3f} s, miss {result.log_evidence - truth:+.3f} "
            f"± {result.log_evidence_error:.3f}; BXA {theirs.seconds:.1f} s, "
            f"miss {theirs.log_evidence - truth:+.2f} ± {theirs.error:.2f}; {ratios[-1]:.0f} times",
            flush=True,
        )
    print(f"Geometric mean: {np.exp(np.mean(np.log(ratios))):.0f} times (floor 50, goal 200)")
    return baselines["wabs"].seconds


def inside_calibrate(unit):
    for background, truth, n in (("smooth", "posterior", 1000), ("smooth", "prior", 100), ("wstat", "posterior", 100)):
        problems = bp.agn.problems(list(REFERENCE_EVIDENCES), 0.605, 8.8e19, background=background)
        comparison = bp.compare(problems, seed=1, workers=1, progress=False)
        start = time.perf_counter()
        calibration = bp.calibrate(comparison, n=n, truth=truth, seed=1, workers=1, progress=False)
        each = (time.perf_counter() - start) / calibration.log_evidence.size
        print(f"calibrate, {background}, {truth}, n={n}: {each * 1e3:.2f} ms, {unit / each:,.0f} times")
    print("The floor is 1,000 times and the goal 10,000.")


def command_line():
    for n in (1000, 4000):
        with tempfile.TemporaryDirectory() as folder:
            options = f"--redshift 0.605 --galactic-nh 8.8e19 --models {','.join(REFERENCE_EVIDENCES)} --n {n}"
            spectrum = data_folder() / "chandra-cdfs-179/179.pi"
            command = [sys.executable, "-m", "bxa_plus", "calibrate", spectrum, *options.split()]
            command += ["--workers", "1", "--out", folder]
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(f"bxa-plus calibrate --n {n}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    quiet()
    # First, since a child starts with its parent's peak memory.
    command_line()
    inside_calibrate(one_evidence())
