"""Stated errors against true misses on the hard problems: `python -m tests.benchmarks.hard_posteriors [seeds]`."""

import sys

import numpy as np

import bxa_plus as bp
from tests.benchmarks.hard_problems import HARD_PROBLEMS


def main(seeds=20, first_seed=0, *names):
    rows = []
    for name in names or HARD_PROBLEMS:
        problem, truth = HARD_PROBLEMS[name]()
        results = [
            bp.fit(problem, seed=int(first_seed) + seed, workers=1, progress=False) for seed in range(int(seeds))
        ]
        miss, error, marked = np.array(
            [(r.log_evidence - truth, r.log_evidence_error, not r.reliable) for r in results]
        ).T
        rows += zip(miss / error, error, marked, strict=True)
        calls, escalations = (
            np.mean([r.diagnostics[key] for r in results]) for key in ("likelihood_calls", "escalations")
        )
        print(
            f"{name:24} mean miss {miss.mean():+.4f}  largest error {error.max():.3f}  "
            f"RMS miss/error {np.sqrt(np.mean((miss / error) ** 2)):.2f}  marked {marked.sum():.0f}  "
            f"calls {calls:9,.0f}  escalations {escalations:.2f}",
            flush=True,
        )
    pull, error, marked = np.array(rows).T
    print(f"\n{len(pull)} runs. Largest stated error {error.max():.3f} (target: under 0.1)")
    print(f"RMS of miss over error {np.sqrt(np.mean(pull**2)):.2f} (0.8 to 1.25)")
    print(f"Within three errors {np.mean(np.abs(pull) < 3):.1%} (at least 97%)")
    print(f"Beyond five errors and not marked {np.sum((np.abs(pull) > 5) & (marked == 0))} (none)")
    print(f"Marked unreliable {marked.mean():.1%} (at most 5%)")


if __name__ == "__main__":
    main(*sys.argv[1:])
