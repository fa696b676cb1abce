"""The Bayes factor of nested models from the larger one's posterior alone, with no density estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from bxa_plus.errors import InputError
from bxa_plus.evidence.weights import effective_size, normalised, relative
from bxa_plus.selection.fitted import Estimate, NotApplicableError, cheapest_precision, column_of
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.prior_geometry import is_discrete
from bxa_plus.selection.reweighting import prior_key

POINTS = 400
FEWEST_CARRYING = 15
# Beyond about 3σ, the answer lies in values of the other parameters that no sample reaches.
MAX_LOG_FACTOR = 5.0
PANEL_QUANTILES = (0.0002, 0.01, 0.1, 0.35, 0.65, 0.9, 0.99, 0.9998)
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
# The quadrature is too coarse if one node typically holds more of the integral than this.
MAX_NODE_SHARE = 0.35


def savage_dickey(pair: Pair, nested_at: Mapping[Any, float] | None, rng: np.random.Generator) -> Estimate:
    """ln B10. For each sample of the other parameters, the posterior of the nesting one is normalised by quadrature."""
    problem, evidence = pair.alternative.problem, pair.alternative.evidence
    alone, size = len(problem.names) == 1, float(effective_size(normalised(evidence.log_weights)))
    theta = evidence.theta[evidence.draws(1 if alone else POINTS, rng)]
    column, value = _nesting(pair, nested_at)
    if not alone and pair.log_bayes_factor.value > MAX_LOG_FACTOR:
        raise NotApplicableError("the null lies too far in the posterior's tail")

    sampled = ndtr(evidence.z[evidence.draws(5000, rng), column])
    inner = np.quantile(sampled, PANEL_QUANTILES)
    # Two more panels carry the tails, however much wider the prior is.
    outer = inner[[0, -1]] + np.array([-0.5, 0.5]) * np.ptp(inner)
    edges = np.unique(np.clip([0, *inner, *outer, 1], 0, 1))
    half = np.diff(edges)[:, None] / 2
    nodes = problem.priors[column].from_normal(ndtri(edges[:-1, None] + half * (NODES + 1)).ravel())
    points = np.repeat(theta[:, None], len(nodes) + 1, axis=1)
    points[..., column] = [value, *nodes]
    surface = problem.observed(
        cheapest_precision(problem, points[:4, [0, len(nodes) // 2]].reshape(-1, theta.shape[1]))
    )
    values = surface(points.reshape(1, -1, theta.shape[1])).reshape(len(theta), -1)
    terms = values[:, 1:] + np.log(half * NODE_WEIGHTS).ravel()
    summands, top = relative(values[:, 0] - logsumexp(terms, axis=1))
    if normalised(terms).max(axis=1) @ summands > MAX_NODE_SHARE * summands.sum():
        raise NotApplicableError(f"{problem.names[column]} is too closely tied to other parameters for the quadrature")
    if not alone and effective_size(summands) < FEWEST_CARRYING:
        raise NotApplicableError("too few samples lie near the null")
    error = summands.std() / summands.mean() * np.sqrt(1 / len(theta) + 1 / size)
    return Estimate(-float(top + np.log(summands.mean())), float(error))


def _nesting(pair: Pair, nested_at: Mapping[Any, float] | None) -> tuple[int, float]:
    """The column and value at which the alternative's likelihood is the null's. Zero is tried if none is given."""
    problem, null = pair.alternative.problem, pair.null.problem
    if nested_at is None:
        candidates = [(column, 0.0) for column, name in enumerate(problem.names) if name not in null.names]
    elif isinstance(nested_at, Mapping) and len(nested_at) == 1:
        candidates = [(column_of(problem, parameter), float(value)) for parameter, value in nested_at.items()]
    else:
        raise InputError("nested_at must name one parameter and its value under the null, as in {'line.ampl': 0}.")
    if not set(null.names) < set(problem.names):
        raise NotApplicableError("the models are not nested")
    shared = [problem.names.index(name) for name in null.names]
    if any(prior_key(problem.priors[i]) != prior_key(prior) for i, prior in zip(shared, null.priors, strict=True)):
        raise NotApplicableError("the shared parameters have different priors")
    for column, value in candidates:
        if is_discrete(problem.priors[column]):
            raise NotApplicableError(f"{problem.names[column]} is discrete")
        lo, hi = problem.priors[column].support()
        if lo <= value <= hi and pair.coincide_at(column, value):
            return column, value
    raise NotApplicableError(f"the priors do not include the null at {'zero' if nested_at is None else 'nested_at'}")
