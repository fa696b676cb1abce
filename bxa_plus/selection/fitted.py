"""What selection asks of a result, and fits of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.integrate import Evidence, integrate
from bxa_plus.evidence.seeds import checked_seed
from bxa_plus.evidence.supervisor import Supervisor
from bxa_plus.evidence.weights import normalised
from bxa_plus.evidence.workers import Workers
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.protocols import Precision
from bxa_plus.threads import one_blas_thread

PRECISION_TOLERANCE = 0.02


class Fitted(Protocol):
    @property
    def problem(self) -> Problem: ...

    @property
    def evidence(self) -> Evidence: ...


class Fit(NamedTuple):
    problem: Problem
    evidence: Evidence


class Estimate(NamedTuple):
    """A value with one standard deviation of its Monte Carlo error."""

    value: float
    error: float = 0.0

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, float(np.hypot(self.error, other.error)))


class NotApplicableError(Exception):
    """A method's assumptions fail on this problem. The message goes into its row in place of a number."""


def fit_afresh(problem: Problem, rng: np.random.Generator) -> Fit:
    with one_blas_thread():
        evidence, checked = integrate(problem, int(rng.integers(2**31)), None, Supervisor(Workers()))
    return Fit(checked, evidence)


def generator(seed: int | None, result: Fitted) -> np.random.Generator:
    """Without a seed of its own, a call repeats with the fit."""
    return np.random.default_rng([result.evidence.seed if seed is None else checked_seed(seed), 7])


def log_evidence(result: Fitted) -> Estimate:
    return Estimate(result.evidence.log_evidence, result.evidence.error)


def weighted_mean(values: Array, log_weights: Array) -> Estimate:
    possible = np.isfinite(log_weights)
    values, weights = values[possible], normalised(log_weights[possible])
    mean = weights @ values
    return Estimate(float(mean), float(np.linalg.norm(weights * (values - mean))))


def mean_log_likelihood(result: Fitted) -> Estimate:
    return weighted_mean(result.evidence.log_likelihood, result.evidence.log_weights)


def cheapest_precision(problem: Problem, theta: Array) -> Precision:
    """The first that gives the exact ln L at these typical points."""
    *rough, exact = problem.precisions(problem.data)
    truth = problem.log_likelihood(theta)
    return next(
        (p for p in rough if np.allclose(problem.observed(p)(theta[None]), truth, 0, PRECISION_TOLERANCE)), exact
    )


def limits_of(problem: Problem) -> tuple[tuple[float, float], ...]:
    """The range that any prior of each source parameter must keep to."""
    return problem.limits or ((-np.inf, np.inf),) * problem.source_size


def column_of(problem: Problem, parameter: Any) -> int:
    """The column of a parameter that is given by name or as a Sherpa parameter."""
    if (column := problem.column(parameter)) is None:
        raise InputError(f"{_printed(parameter)} is not a free parameter: choose from {', '.join(problem.names)}.")
    return column


def checked_priors(priors: Any) -> Mapping[Any, Any]:
    if not isinstance(priors, Mapping):
        raise InputError("priors must be a dict from parameters, or their names, to priors.")
    return priors


def priors_of_each(results: Mapping[str, Fitted], priors: Mapping[Any, Any]) -> dict[str, dict[Any, Any]]:
    """For each model, the priors of the parameters that it has."""
    checked_priors(priors)
    own = {m: {p: v for p, v in priors.items() if r.problem.column(p) is not None} for m, r in results.items()}
    for parameter in priors:
        if not any(parameter in chosen for chosen in own.values()):
            known = ", ".join(dict.fromkeys(name for result in results.values() for name in result.problem.names))
            raise InputError(f"{_printed(parameter)} is not a free parameter of any model: choose from {known}.")
    return own


def _printed(parameter: Any) -> str:
    return repr(getattr(parameter, "fullname", parameter))
