"""The posterior odds that the parameters of one model lie in a region."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, ndtri

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.weights import effective_size, normalised
from bxa_plus.likelihood.problem import Problem
from bxa_plus.selection.fitted import Estimate, Fitted, fit_afresh, generator, log_evidence
from bxa_plus.selection.tables import table_of

if TYPE_CHECKING:
    from astropy.table import Table

PRIOR_POINTS = 2**15
FEWEST = 100

Region = Callable[[Mapping[str, Array]], Any]


class _Columns(Mapping[str, Array]):
    """Derived quantities are computed only if they are asked for."""

    def __init__(self, problem: Problem, theta: Array) -> None:
        self._problem, self._theta = problem, theta

    def __getitem__(self, key: Any) -> Array:
        if (column := self._problem.column(key)) is not None:
            return self._theta[:, column]
        if key not in self._problem.derived:
            raise InputError(f"The region asks for {key!r}, which is not known: choose from {', '.join(self)}.")
        return self._problem.derived[key](self._theta)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._problem.names, *self._problem.derived])

    def __len__(self) -> int:
        return len(self._problem.names) + len(self._problem.derived)


def region_table(result: Fitted, region: Region, seed: int | None) -> "Table":
    from scipy.stats import qmc

    problem, evidence, rng = result.problem, result.evidence, generator(seed, result)

    def inside(theta: Array) -> Array:
        found = np.asarray(region(_Columns(problem, theta))) if callable(region) and problem.names else None
        if found is None or found.dtype != bool or found.shape != theta.shape[:1]:
            raise InputError("region must give True or False for each sample, as lambda p: p['log_nh'] > 22 does.")
        return found

    within, weights = inside(evidence.theta), normalised(evidence.log_weights)
    cube = qmc.Sobol(len(problem.names), seed=rng).random(PRIOR_POINTS).clip(1e-12)
    if not 0 < (share := inside(problem.from_normal(ndtri(cube))).mean()) < 1:
        raise InputError(f"The region holds {'all' if share else 'none'} of {PRIOR_POINTS} prior draws: change it.")
    prior = Estimate(np.log(share / (1 - share)), 1 / np.sqrt(PRIOR_POINTS * share * (1 - share)))

    sides, reliable = [], True
    for wanted in (True, False):
        own = weights[within == wanted]
        if own.sum() > 1e-4 and (size := effective_size(own / own.sum())) >= FEWEST:
            sides.append(Estimate(evidence.log_evidence + np.log(own.sum()), float(size) ** -0.5))
            continue

        def restricted(theta: Array, wanted: bool = wanted) -> Array:
            return np.where(inside(theta) == wanted, problem.log_likelihood(theta), -np.inf)

        fit = fit_afresh(
            Problem.from_likelihood(restricted, dict(zip(problem.names, problem.priors, strict=True))), rng
        )
        sides.append(log_evidence(fit))
        reliable = reliable and not fit.evidence.doubts
    odds = sides[0].minus(sides[1])
    factor, chance = odds.minus(prior), expit(odds.value)
    numbers = {
        "probability": chance,
        "probability_error": chance * expit(-odds.value) * odds.error,
        "log_odds": odds.value,
        "log_odds_error": odds.error,
        "log_prior_odds": prior.value,
        "log_bayes_factor": factor.value,
        "log_bayes_factor_error": factor.error,
        "reliable": reliable,
    }
    return table_of({name: [value] for name, value in numbers.items()}, [result])
