"""The reference evidences over 20 seeds, and the evidences inside calibrate against fit.

`python -m tests.benchmarks.reference_accuracy [cases for each pair of models]`
"""

import sys

import numpy as np

import bxa_plus as bp
from tests.benchmarks.baseline import REFERENCE_EVIDENCES, quiet, reference_session


def references():
    for model, truth in REFERENCE_EVIDENCES.items():
        problem = bp.from_session(reference_session(model))
        results = [bp.fit(problem, seed=seed, workers=1, progress=False) for seed in range(20)]
        miss, error = np.array([(r.log_evidence - truth, r.log_evidence_error) for r in results]).T
        marked = sum(not result.reliable for result in results)
        worst = f"largest miss {np.abs(miss).max():.3f} (0.05)  largest error {error.max():.3f} (0.03)"
        print(f"{model:16} {worst}  marked {marked}")


def calibration_against_fit(cases):
    reference_session("wabs")
    comparison = bp.compare(
        bp.agn.problems(list(REFERENCE_EVIDENCES), 0.605, 8.8e19), seed=1, workers=1, progress=False
    )
    for truth, n in (("posterior", 500), ("prior", 100)):
        calibration = bp.calibrate(comparison, n=n, truth=truth, seed=2, workers=1, progress=False)
        rows = []
        for true, index, fitted in np.ndindex(3, cases, 3):
            problem = calibration.problem(calibration.models[true], index, calibration.models[fitted])
            result = bp.fit(problem, seed=index, workers=1, progress=False)
            rows.append(
                (
                    calibration.log_evidence[true, index, fitted] - result.log_evidence,
                    problem.data.sum(),
                    result.reliable,
                )
            )
        miss, counts, reliable = np.array(rows).T
        print(
            f"truth from the {truth}: {len(miss)} cases with {counts.min():.0f} to {counts.max():.2g} counts, "
            f"{np.mean(np.abs(miss) < 0.3):.1%} within 0.3 (99%), largest miss {np.abs(miss).max():.2f}, "
            f"bias {miss.mean():+.3f} ± {miss.std() / np.sqrt(len(miss)):.3f}, "
            f"fits marked {np.sum(reliable == 0)}; of all {calibration.reliable.size}, "
            f"missing {np.isnan(calibration.log_evidence).sum()}, marked {(~calibration.reliable).sum()}",
            flush=True,
        )


if __name__ == "__main__":
    quiet()
    references()
    calibration_against_fit(int(sys.argv[1]) if sys.argv[1:] else 30)
