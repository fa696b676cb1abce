"""A result under other priors, from its own samples where they suffice and else from a new fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bxa_plus.errors import MissingModelError
from bxa_plus.evidence.integrate import Evidence
from bxa_plus.evidence.weights import effective_size, normalised, relative
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import Gaussian, LogUniform, Uniform
from bxa_plus.selection.fitted import Fit, Fitted, checked_priors, fit_afresh, generator
from bxa_plus.selection.prior_geometry import largest_log_ratio, log_density_ratio, to_normal
from bxa_plus.selection.umbrella import mixture_for
from bxa_plus.storage.fingerprint import fingerprint
from bxa_plus.storage.records import fields_of

# Effective samples that keep the error of ln Z under 0.035, and the fewest that serve when no model is at hand.
ENOUGH, FEWEST = 800, 100
# The old samples cannot show what they missed. The new prior may raise the posterior of such a place by this factor.
MAX_MAGNIFICATION = 30


def reweighted(result: Fitted, priors: Mapping[Any, Any], seed: int | None) -> Fit:
    problem, rng = result.problem.with_priors(checked_priors(priors)), generator(seed, result)
    if not (changed := _changed_columns(result.problem, problem)):
        return Fit(result.problem, result.evidence)
    evidence = _from_old_samples(result, problem, changed, rng)
    if evidence is not None and evidence.diagnostics["effective_samples"] >= ENOUGH and not evidence.doubts:
        return Fit(problem, evidence)
    try:
        return fit_afresh(problem, rng)
    except MissingModelError:
        if evidence is None:
            raise
        return Fit(problem, evidence)


def _changed_columns(old: Problem, new: Problem) -> list[int]:
    pairs = enumerate(zip(old.priors, new.priors, strict=True))
    return [i for i, (a, b) in pairs if a is not b and prior_key(a) != prior_key(b)]


def prior_key(prior: Any) -> Any:
    """Equal for equal priors. A SciPy distribution of no named family is known only by its identity."""
    if isinstance(prior, Uniform | LogUniform | Gaussian):
        return type(prior), *fields_of(prior).values()
    return fingerprint(prior) if getattr(prior, "family", "ours") else id(prior.live)


def _from_old_samples(
    result: Fitted, problem: Problem, changed: list[int], rng: np.random.Generator
) -> Evidence | None:
    old, pairs = result.evidence, [(problem.priors[i], result.problem.priors[i]) for i in changed]
    largest = sum(largest_log_ratio(*pair) for pair in pairs)
    if largest == np.inf:
        return None
    ratio = sum(log_density_ratio(*pair, old.theta[:, i]) for i, pair in zip(changed, pairs, strict=True))
    log_weights = old.log_weights + ratio
    weights, top = relative(log_weights)
    if (size := float(effective_size(weights))) < FEWEST:
        return None
    old_weights, old_top = relative(old.log_weights)
    log_evidence = old.log_evidence + float(top - old_top + np.log(weights.sum() / old_weights.sum()))
    log_magnification = largest + old.log_evidence - log_evidence + np.log(old.diagnostics.get("magnification", 1))
    if log_magnification > np.log(MAX_MAGNIFICATION):
        return None

    kept = weights > 0
    z = old.z[kept]
    for column in changed:
        z[:, column] = to_normal(problem.priors[column], old.theta[kept, column])
    log_weights = log_weights[kept] + (log_evidence - top - np.log(weights[kept].mean()))
    # The variance is 1 / (effective samples) - 1 / (draws). The second term stays, however many points are dropped.
    variance = old.error**2 + 1 / size - 1 / effective_size(old_weights)
    # A stored sample that was thinned has the noise of the ratio of two of its sums.
    noise = np.linalg.norm(weights / weights.sum() - old_weights / old_weights.sum())
    return replace(
        old,
        log_evidence=log_evidence,
        error=float(np.sqrt(max(variance, noise**2))),
        theta=problem.from_normal(z),
        z=z,
        log_likelihood=old.log_likelihood[kept],
        log_weights=log_weights,
        proposal=mixture_for(problem, z, normalised(log_weights), rng),
        runs=(),
        diagnostics={
            "reweighted": True,
            "effective_samples": size,
            "magnification": float(np.exp(log_magnification)),
            "likelihood_calls": 0,
        },
    )
