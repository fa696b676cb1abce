"""Whether two observations are compatible with one set of parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.many import integrate_many
from bxa_plus.evidence.weights import normalised
from bxa_plus.likelihood.problem import Problem
from bxa_plus.selection.fitted import Fitted, column_of, fit_afresh, generator, log_evidence, mean_log_likelihood
from bxa_plus.selection.reweighting import prior_key
from bxa_plus.selection.tables import table_of_rows
from bxa_plus.selection.training import why_no_training
from bxa_plus.threads import one_blas_thread

if TYPE_CHECKING:
    from astropy.table import Table

MAX_SIMULATIONS = 10_000
BATCH = 200


def compatibility(
    first: Fitted, second: Fitted, shared: Sequence[Any] | None = None, n: int = 200, seed: int | None = None
) -> "Table":
    """From the results of two separate observations: ln R, the suspiciousness, and its p-value from `n` simulations.

    R > 1 favours shared parameters, but grows with the priors' width, which the other two do not. `shared` defaults to
    every source parameter that both have, and each needs the same prior in both. Backgrounds stay separate.
    """
    if not all(hasattr(result, "evidence") for result in (first, second)):
        raise InputError("compatibility needs two results: fit each observation first.")
    if not (isinstance(n, int | np.integer) and 0 <= n <= MAX_SIMULATIONS):
        raise InputError(f"n={n!r} is not usable: give 0 to {MAX_SIMULATIONS} simulations.")
    if first.problem.likelihood is second.problem.likelihood:
        raise InputError("Both results are of the same data: give those of two separate observations.")
    names, rng = _shared_names(first.problem, second.problem, shared), generator(seed, first)
    refusal = why_no_training(first.problem) or why_no_training(second.problem)
    joint = fit_afresh(_joint(first.problem, second.problem, names, not refusal), rng)
    ratio, suspiciousness = (f(joint).minus(f(first)).minus(f(second)) for f in (log_evidence, mean_log_likelihood))
    rows = [
        ("log_ratio", *ratio, "ln R: positive favours shared parameters; grows with the priors' width", True),
        ("suspiciousness", *suspiciousness, "far below zero means conflict", True),
    ]
    if refusal or not n:
        note = "needs Poisson counts to simulate: wstat and from_likelihood give none" if n else "not simulated"
        rows.append(("p_value", np.nan, np.nan, note, True))
    else:
        sizes = np.diff([*range(0, n, BATCH), n])
        with one_blas_thread():
            simulated = np.concatenate([_simulated(joint, first, second, size, rng) for size in sizes])
        # A simulation that failed counts as an exceedance, which errs towards compatibility.
        count = (~(simulated > suspiciousness.value)).sum()
        p, error = (count + 1) / (n + 1), np.sqrt((count + 1) * (n - count + 1) / (n + 3)) / (n + 2)
        note = f"share of {n} compatible pairs that are as suspicious; at least {1 / (n + 1):.2g}"
        rows.append(("p_value", p, error, note, np.isnan(simulated).mean() <= 0.1 * p))
    return table_of_rows("quantity value error note reliable", rows, [first, second, joint], shared=names)


def _shared_names(first: Problem, second: Problem, shared: Sequence[Any] | None) -> list[str]:
    common = [name for name in first.names[: first.source_size] if name in second.names[: second.source_size]]
    chosen = common if shared is None else shared if isinstance(shared, list | tuple | set) else [shared]
    names = [first.names[column] for column in sorted({column_of(first, parameter) for parameter in chosen})]
    if not names or not set(names) <= set(common):
        raise InputError(f"The shared parameters must be one or more that both fits have. These have {common}.")
    for name in names:
        if len({prior_key(problem.priors[problem.names.index(name)]) for problem in (first, second)}) > 1:
            raise InputError(f"{name} has different priors in the two fits: reweight one, or leave it out of shared=.")
    return names


def _joint(first: Problem, second: Problem, shared: list[str], as_counts: bool) -> Problem:
    """The first one's parameters, and then those that the second keeps for itself."""
    own = [name for name in second.names if name not in shared]
    size = len(first.names)
    columns = [first.names.index(name) if name in shared else size + own.index(name) for name in second.names]
    priors = [*first.priors, *(second.priors[second.names.index(name)] for name in own)]
    numbered = {str(number): prior for number, prior in enumerate(priors)}

    def predict(theta: Array) -> Array:
        return np.hstack([first.predict(theta[:, :size]), second.predict(theta[:, columns])])

    def log_likelihood(theta: Array) -> Array:
        return first.log_likelihood(theta[:, :size]) + second.log_likelihood(theta[:, columns])

    if as_counts:
        return Problem.from_counts(np.concatenate([first.data, second.data]), predict, numbered)
    return Problem.from_likelihood(log_likelihood, numbered)


def _simulated(joint: Fitted, first: Fitted, second: Fitted, n: int, rng: np.random.Generator) -> Array:
    """The suspiciousness of pairs drawn from the joint posterior, or NaN where a fit is unreliable."""
    data = joint.problem.simulate(joint.evidence.theta[joint.evidence.draws(n, rng)], rng).astype(float)
    total = np.zeros(n)
    parts = data, *np.split(data, [first.problem.data.size], axis=1)
    for sign, result, rows in zip((1, -1, -1), (joint, first, second), parts, strict=True):
        for found in integrate_many(result.problem, rows, result.evidence.proposal, rng):
            values = np.where(np.isfinite(found.log_weights), found.log_likelihood, 0)
            means = (normalised(found.log_weights.astype(float)) * values).sum(axis=1)
            total[found.sets] += sign * np.where(found.reliable, means, np.nan)
    return total
