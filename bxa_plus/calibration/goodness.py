"""Where in a spectrum a model fails, and where one model gains on another."""

import numpy as np
from scipy.special import xlogy

from bxa_plus.arrays import Array
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.statistics import Wstat, truncate
from bxa_plus.selection.misfit import Cells, Misfit
from bxa_plus.selection.predictive import counts_likelihood


def places(likelihood: CountsLikelihood, cells: Cells) -> dict[str, Array]:
    """The spectrum and the edges of each cell."""
    lo, hi = np.hstack([(segment.lo, segment.hi) for segment in likelihood.segments])
    return {
        "spectrum": np.repeat([segment.label for segment in likelihood.segments], np.diff(cells.spectra)),
        "lo": np.minimum.reduceat(lo, cells.starts),
        "hi": np.maximum.reduceat(hi, cells.starts),
    }


def failing_ranges(misfit: Misfit, worst: Array, level: float, place: dict[str, Array]) -> dict[str, Array]:
    """Ranges that do not overlap, the worst first, each beyond what the `worst` range of a replicate reaches."""
    sigma, (starts, stops) = misfit.range_sigmas(misfit.observed), misfit.ranges
    p = (worst.size + 1 - np.searchsorted(np.sort(worst), sigma * (1 - 1e-9))) / (worst.size + 1)
    chosen: list[int] = []
    for index in np.argsort(-sigma)[: (p <= level).sum()]:
        if not ((starts[chosen] < stops[index]) & (starts[index] < stops[chosen])).any():
            chosen.append(index)
    counts, model = misfit.in_ranges(misfit.observed)[chosen], misfit.range_mean[chosen]
    ends = np.array([starts[chosen], stops[chosen] - 1])
    return {
        "spectrum": place["spectrum"][ends[0]],
        "lo": place["lo"][ends].min(axis=0),
        "hi": place["hi"][ends].max(axis=0),
        "counts": counts,
        "model": model,
        "sigma": sigma[chosen] * np.sign(counts - model),
        "p": p[chosen],
    }


def mean_log_likelihoods(problem: Problem, theta: Array) -> Array:
    """Each bin's ln L, averaged over the draws, less a term that depends on the data alone."""
    likelihood = counts_likelihood(problem, "The evidence by energy")
    expected, statistic = truncate(problem.predict(theta)), likelihood.statistic(problem.data[None])
    if not isinstance(statistic, Wstat):
        return (xlogy(problem.data, expected) - expected).mean(axis=0)
    background = statistic.profiled(expected[None])[0]
    both = np.hstack([expected + background, background * likelihood.background.ratio])  # type: ignore[union-attr]
    return (xlogy(problem.data, both) - both).mean(axis=0).reshape(2, -1).sum(axis=0)
