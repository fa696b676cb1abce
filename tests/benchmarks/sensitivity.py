"""Reweighted evidences and maps against fresh fits, on real spectra."""

import numpy as np

import bxa_plus as bp
from tests.benchmarks import sensitivity_cases as cases

OBSCURED = [
    {"log_nh": bp.Uniform(21, 24)},
    {"log_norm": bp.Uniform(-7, -3)},
    {"gamma": bp.Gaussian(1.95, 0.1, 1, 3)},
    {"log_scattered": bp.Uniform(-3, -1)},
    {"log_scattered": bp.Uniform(-7, -2)},
    {"log_norm": bp.Uniform(-15, 3)},
    {"gamma": bp.Gaussian(1.95, 0.4)},
    {"log_scattered": bp.Uniform(-9, 0)},
]
LINE = [cases.line_priors(limit, span) for limit in (3e-6, 1.5e-5, 1e-4) for span in (0.5, 3)]


def afresh(comparison, priors):
    own = {m: {p: v for p, v in priors.items() if p in r.problem.names} for m, r in comparison.items()}
    return bp.compare({m: r.problem.with_priors(own[m]) for m, r in comparison.items()}, seed=99, workers=1)


def log_factor(comparison):
    return comparison.strength()[2]["value", "error"]


def report(title, ours, theirs):
    (value, error), (truth, spread) = np.transpose(ours), np.transpose(theirs)
    pulls = (value - truth) / np.hypot(error, spread)
    print(
        f"{title}: {len(value)} cases, largest difference {np.abs(value - truth).max():.3f} (target 0.1), "
        f"rms of difference over error {np.sqrt(np.mean(pulls**2)):.2f}"
    )


def check(title, problems, changes, priors, axes):
    comparison = bp.compare(problems, seed=1, workers=1)
    reweighted = [comparison.reweight(change) for change in changes]
    reused = sum("reweighted" in list(each.values())[-1].diagnostics for each in reweighted)
    fresh = [tuple(log_factor(afresh(comparison, change))) for change in changes]
    report(f"{title}, reweight ({reused} from old samples)", [tuple(log_factor(each)) for each in reweighted], fresh)
    cells = comparison.prior_scan(priors, axes)[[0, 29, 200, 465, 700, 870, 899]]
    fresh = [tuple(log_factor(afresh(comparison, priors(*cell[list(axes)])))) for cell in cells]
    report(f"{title}, map", [tuple(cell["log_bayes_factor", "log_bayes_factor_error"]) for cell in cells], fresh)


if __name__ == "__main__":
    problems = cases.obscured(["wabs", "wabs+scattering"])
    check("CDFS 179", problems, OBSCURED, cases.obscured_priors, cases.obscured_axes(30))
    for counts in (0, 40):
        check(f"3C 273 + {counts} line counts", cases.line(counts), LINE, cases.line_priors, cases.line_axes(30))
