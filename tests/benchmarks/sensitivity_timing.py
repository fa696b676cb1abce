"""What a 30 × 30 map and the second opinions cost, in fits of the two models. Add --cpu to count CPU time."""

import sys
import time

import numpy as np

import bxa_plus as bp
from tests.benchmarks import sensitivity_cases as cases

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter


def timed(call, *arguments, **options):
    start = clock()
    return call(*arguments, **options), clock() - start


def measure(title, build, priors, axes):
    times = []
    for seed in range(3):
        comparison, fit = timed(bp.compare, build(), seed=seed, workers=1, progress=False)
        calls = (comparison.prior_scan, priors, axes), (comparison.second_opinions,), (comparison.sensitivity,)
        times.append([fit, *(timed(*call)[1] for call in calls)])
    fit, scan, opinions, sensitivity = np.median(times, axis=0)
    print(
        f"{title}: fit {fit:.2f} s; map {scan / fit:.1f} fits (target 5); second opinions {opinions / fit:.1f} fits "
        f"(target 3); sensitivity {sensitivity:.1f} s"
    )


if __name__ == "__main__":
    for counts in (0, 10, 40):
        measure(
            f"3C 273 + {counts} line counts", lambda n=counts: cases.line(n), cases.line_priors, cases.line_axes(30)
        )
    measure(
        "3C 273 + 10 line counts, sliding energy windows",
        lambda: cases.line(10),
        lambda width, centre: {"line.pos": bp.Uniform(centre - width / 2, centre + width / 2)},
        {"width": np.linspace(0.1, 2, 30), "centre": np.linspace(4.5, 6.5, 30)},
    )
    measure(
        "3C 273, absorbed or not",
        cases.unobscured,
        lambda column, sd: {"log_nh": bp.Uniform(20, column), "gamma": bp.Gaussian(1.95, sd, 1, 3)},
        {"highest log_nh": np.linspace(21, 26, 30), "sd of gamma": np.linspace(0.05, 0.5, 30)},
    )
    for background in ("auto", "wstat"):
        measure(
            f"CDFS 179, background {background}",
            lambda choice=background: cases.obscured(["wabs", "wabs+scattering"], choice),
            cases.obscured_priors,
            cases.obscured_axes(30),
        )
