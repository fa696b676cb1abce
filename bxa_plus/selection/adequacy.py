"""Signs that a model does not describe its data, whatever its evidence."""

import numpy as np
from scipy.special import xlogy

from bxa_plus.arrays import Array
from bxa_plus.errors import MissingModelError
from bxa_plus.evidence.integrate import Evidence
from bxa_plus.likelihood.counts import CountsLikelihood, ProfiledBackground
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import LogUniform

REPLICATES = 400
# The spectrum is judged in this many groups of equal counts, since a misfit can be broad or narrow.
GROUPINGS = (8, 64)
BAD_FIT = 0.01
# The median of a normal distribution that is cut off at its peak lies 1.12 of its standard deviations from the cut.
PRESSED = 1.25


def warnings_about(problem: Problem, evidence: Evidence) -> tuple[str, ...]:
    rng = np.random.default_rng([evidence.seed, 1])
    theta = evidence.theta[evidence.draws(2000, rng)]
    found = [f"{name} presses the {end} limit of its prior" for name, end in pressed_limits(problem, theta)]
    try:
        if isinstance(problem.likelihood, CountsLikelihood) and (p := fit_p_value(problem, theta, rng)) <= BAD_FIT:
            found.insert(0, f"fits badly (posterior predictive p ≤ {p:.3f})")
    except MissingModelError:
        found.append("its fit was not checked, because the file does not hold its model")
    return tuple(found)


def pressed_limits(problem: Problem, theta: Array) -> list[tuple[str, str]]:
    """Parameters whose posterior piles up against an end of the prior."""
    pressed = []
    for name, prior, values in zip(problem.names, problem.priors, theta.T, strict=True):
        scale = np.log if isinstance(prior, LogUniform) else np.asarray
        median, share_below = np.median(scale(values)), prior.cdf(np.median(values))
        for end, limit, share in zip(("lower", "upper"), prior.support(), (share_below, 1 - share_below), strict=True):
            if share < 0.25 and abs(median - scale(limit)) < PRESSED * np.std(scale(values)):
                pressed.append((name, end))
    return pressed


def fit_p_value(problem: Problem, theta: Array, rng: np.random.Generator) -> float:
    """How often replicates lie as far from their model as the data do, corrected for trying several groupings."""
    assert isinstance(problem.likelihood, CountsLikelihood)
    distinct = 40 if problem.is_looped or problem.data.size > 10_000 else REPLICATES
    expected = np.maximum(problem.predict(theta[:distinct]), 0)
    if isinstance(background := problem.likelihood.background, ProfiledBackground):
        expected += background.smooth.draw(distinct, rng)
    observed, cumulative, p = problem.data[: expected.shape[1]], np.cumsum(expected.mean(axis=0)), 1.0
    for groups in GROUPINGS:
        starts = np.unique(np.searchsorted(cumulative, np.arange(groups) / groups * cumulative[-1]))
        means = np.tile(np.add.reduceat(expected, starts, axis=1), (REPLICATES // distinct, 1)) + 1e-25
        worse = _deviance(rng.poisson(np.minimum(means, 1e15)), means) >= _deviance(
            np.add.reduceat(observed, starts), means
        )
        p = min(p, len(GROUPINGS) * (worse.sum() + 1) / (worse.size + 1))
    return p


def _deviance(counts: Array, means: Array) -> Array:
    return (xlogy(counts, counts / means) - counts + means).sum(axis=1)
