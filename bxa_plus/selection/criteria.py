"""Other estimates of one model's evidence, and its information criteria."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError, MissingModelError
from bxa_plus.evidence.weights import effective_size, normalised
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.likelihood.statistics import truncate
from bxa_plus.selection.fitted import (
    Estimate,
    Fitted,
    NotApplicableError,
    generator,
    log_evidence,
    mean_log_likelihood,
    weighted_mean,
)
from bxa_plus.selection.grid import grid_evidence
from bxa_plus.selection.peak import Peak
from bxa_plus.selection.tables import table_of_rows
from bxa_plus.selection.tempering import tempered

if TYPE_CHECKING:
    from astropy.table import Table

QUANTITIES = {
    "evidence": "ln Z",
    "grid": "ln Z",
    "Laplace": "ln Z",
    "BIC": "-2 ln Z",
    "WBIC": "-ln Z",
    "AIC": "deviance",
    "DIC": "deviance",
    "WAIC": "deviance",
}
WAIC_POINTS, WAIC_CELLS = 1000, 2**23
# Vehtari et al. (2017)
MAX_BIN_VARIANCE = 0.4


class Opinion(NamedTuple):
    """NaN with a `note` where the method does not apply. `parameters` is the number that the method charges for."""

    value: float
    error: float = 0.0
    parameters: float = np.nan
    note: str = ""


def attempt(method: Callable[[], tuple[float, ...]]) -> Opinion:
    try:
        return Opinion(*method())  # type: ignore[arg-type]
    except NotApplicableError as reason:
        return Opinion(np.nan, np.nan, np.nan, str(reason))
    except MissingModelError:
        return Opinion(np.nan, np.nan, np.nan, "needs the model: open the file with load(path, problem=)")


def sample_size(result: Fitted, n: float | None) -> float | None:
    """The n of BIC and WBIC: the number of fitted bins unless it is given."""
    if n is not None and not 1 <= n < np.inf:
        raise InputError(f"n={n!r} is not a number of data: give at least 1, or None for the number of bins.")
    likelihood = result.problem.likelihood
    return likelihood.model.bins if n is None and isinstance(likelihood, CountsLikelihood) else n


def opinions(result: Fitted, n: float | None, points: int | None, rng: np.random.Generator) -> dict[str, Opinion]:
    peak, k = Peak(result), result.problem.source_size

    def log_size() -> float:
        if n is None or n < 3:
            raise NotApplicableError("needs the number of data: give n=" if n is None else "needs at least 3 data")
        return float(np.log(n))

    def wbic() -> Estimate:
        found = tempered(result, 1 / log_size(), rng)
        if not found.reliable:
            raise NotApplicableError("the tempered posterior could not be sampled")
        return weighted_mean(-found.log_likelihood, found.log_weights)

    def dic() -> tuple[float, ...]:
        _ = peak.laplace
        mean, error = mean_log_likelihood(result)
        if (effective := 2 * (peak.log_likelihood_at_mean - mean)) < -6 * error - 1e-9:
            raise NotApplicableError("its effective number of parameters is negative")
        return effective - 2 * mean, 4 * error, effective

    methods: dict[str, Callable[[], tuple[float, ...]]] = {
        "evidence": lambda: log_evidence(result),
        "grid": lambda: grid_evidence(result, points),
        "Laplace": lambda: (peak.laplace,),
        "BIC": lambda: (k * log_size() - 2 * peak.regular_log_likelihood, 0.0, k),
        "WBIC": wbic,
        "AIC": lambda: (2 * k - 2 * peak.regular_log_likelihood, 0.0, k),
        "DIC": dic,
        "WAIC": lambda: _waic(result, rng),
    }
    return {name: attempt(method) for name, method in methods.items()}


def criteria_table(result: Fitted, n: float | None, grid_points: int | None, seed: int | None) -> "Table":
    n = sample_size(result, n)
    found = opinions(result, n, grid_points, generator(seed, result))
    rows = [(name, QUANTITIES[name], *opinion) for name, opinion in found.items()]
    return table_of_rows("method quantity value error parameters note", rows, [result], n=n)


def _waic(result: Fitted, rng: np.random.Generator) -> tuple[float, ...]:
    problem, evidence = result.problem, result.evidence
    if not isinstance(problem.likelihood, CountsLikelihood) or problem.likelihood.is_profile:
        raise NotApplicableError("needs the Poisson probability of each bin")
    size = float(effective_size(normalised(evidence.log_weights)))
    points = int(min(size, WAIC_POINTS, max(WAIC_CELLS // problem.data.size, 100)))
    expected = truncate(problem.predict(evidence.theta[evidence.draws(points, rng)]))
    terms: Array = xlogy(problem.data, expected) - expected - gammaln(problem.data + 1)
    variance, log_mean = terms.var(axis=0), logsumexp(terms, axis=0) - np.log(points)
    if variance.max() > MAX_BIN_VARIANCE:
        raise NotApplicableError(f"single bins weigh too much (variance of ln L {variance.max():.2f})")
    influence = (np.exp(terms - log_mean) - (terms - terms.mean(axis=0)) ** 2).sum(axis=1)
    return -2 * (log_mean - variance).sum(), 2 * influence.std() * np.sqrt(1 / points + 1 / size), variance.sum()
