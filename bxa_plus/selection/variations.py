"""Wider, narrower and shifted versions of a prior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bxa_plus.errors import InputError
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import Gaussian, LogUniform, Prior, Tabulated, Uniform
from bxa_plus.selection.fitted import limits_of
from bxa_plus.selection.prior_geometry import is_discrete

CHANGES = ("wider", "narrower", "shifted up", "shifted down")
_NORMAL = np.linspace(-5, 5, 201)


def varied(problem: Problem, column: int, change: str, factor: float) -> Prior | None:
    """None if the parameter's limits, or the kind of prior, leave no room for the change."""
    prior = problem.priors[column]
    if is_discrete(prior):
        return None
    stretch = {"wider": factor, "narrower": 1 / factor}.get(change, 1.0)
    shift = {"shifted up": 1, "shifted down": -1}.get(change, 0)
    for limits in _limits_to_try(problem, column):
        try:
            if (candidate := _changed(prior, stretch, shift, *limits)) is not None:
                return problem.with_priors({problem.names[column]: candidate}).priors[column]
        except InputError:
            continue
    return None


def _limits_to_try(problem: Problem, column: int) -> Iterator[tuple[float, float]]:
    """A prior keeps its sign. A table model may end before the parameter's limits do, so one end may have to stay."""
    (lo, hi), (start, end) = limits_of(problem)[column], problem.priors[column].support()
    lo, hi = max(lo, 0) if start >= 0 else lo, min(hi, 0) if end <= 0 else hi
    yield from ((lo, hi), (lo, end), (start, hi))


def _changed(prior: Prior, stretch: float, shift: int, lo: float, hi: float) -> Prior | None:
    if isinstance(prior, Gaussian):
        return replace(prior, mean=prior.mean + shift * prior.sd, sd=prior.sd * stretch)
    start, end = prior.support()
    if isinstance(prior, LogUniform):
        ends = np.sqrt(start * end) * (end / start) ** (np.array([-0.5, 0.5]) * stretch + shift / 4)
        return None if _is_blocked(prior, stretch, shift, lo, hi) else LogUniform(*np.clip(ends, lo, hi).tolist())
    lower, middle, upper = prior.ppf([0.25, 0.5, 0.75])
    # A range that starts at zero is a limit on a strength, and stays anchored there.
    centre = 0.0 if 0 in (start, end) else middle
    values = np.array([start, end]) if isinstance(prior, Uniform) else prior.from_normal(_NORMAL)
    moved = np.clip(centre + (values - centre) * stretch + shift * (upper - lower) / 2, lo, hi)
    if _is_blocked(prior, stretch, shift, lo, hi):
        return None
    if isinstance(prior, Uniform):
        return Uniform(*moved.tolist())
    inside = (lo < moved) & (moved < hi)
    return Tabulated.from_cdf(moved[inside], prior.cdf(values[inside]))


def _is_blocked(prior: Prior, stretch: float, shift: int, lo: float, hi: float) -> bool:
    start, end = prior.support()
    below, above = start <= lo > -np.inf, end >= hi < np.inf
    return (stretch > 1 and below and above) or (shift > 0 and above) or (shift < 0 and below)
