"""Nested sampling that replaces half of its live points at each step.

UltraNest's own driver replaces one point at a time, and that bookkeeping takes far longer than a batched likelihood.
Here each step builds one region and evaluates one or two batches.
"""

import time
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.constrained import EDGE, by_slices, from_region, region_around, seeded_global_generator
from bxa_plus.evidence.target import Target
from bxa_plus.evidence.weights import normalised, relative
from bxa_plus.storage.records import record

# A run ends when its live points can add no more than this share of the evidence. Importance sampling does the rest.
REMAINDER = 1.0
MAX_STEPS = 3000
CALLS_PER_SLICE = 3.0
MAX_INVALID_DRAWS = 200_000


@record("nested-run")
class NestedRun:
    """Points in the unit cube, in order of rising ln L. The last `live` of them are still alive.

    Each stands for the prior volume exp(`log_volume`). `variance` is that of the logarithm of this volume.
    """

    seed: tuple[int, ...]
    size: int
    slice_steps: int
    u: Array
    log_likelihood: Array
    log_volume: Array
    variance: Array
    live: int = 0
    steps: int = 0
    calls: int = 0
    efficiency: float = 0.5
    finished: bool = False

    @classmethod
    def planned(cls, seed: tuple[int, ...], size: int, slice_steps: int, dimension: int) -> "NestedRun":
        return cls(seed, size, slice_steps, np.empty((0, dimension)), np.empty(0), np.empty(0), np.empty(0))

    @property
    def z(self) -> Array:
        return ndtri(self.u)

    @property
    def log_weights(self) -> Array:
        return self.log_likelihood + self.log_volume

    @property
    def log_evidence(self) -> float:
        return _log_sum(self.log_weights)

    @property
    def error(self) -> float:
        weights = normalised(self.log_weights)
        return float(np.sqrt(weights @ self.variance + weights @ weights))


def _log_sum(values: Array) -> float:
    if not values.size or values.max() == -np.inf:
        return -np.inf
    weights, top = relative(values)
    return float(top + np.log(weights.sum()))


def advance(target: Target, run: NestedRun, seconds: float) -> NestedRun:
    """Take steps for about this long. Each has its own seed, so where a run pauses does not change it."""
    deadline = time.perf_counter() + seconds
    while not run.finished:
        seed = np.random.SeedSequence([*run.seed, run.steps])
        with seeded_global_generator(seed), np.errstate(all="ignore"):
            run = _step(target, run) if run.steps else _start(target, run, np.random.default_rng(seed))
        if time.perf_counter() > deadline:
            break
    return run


def _evaluate(target: Target, u: Array) -> Array:
    return target.log_likelihood(ndtri(np.clip(u, 1e-300, 1 - EDGE))[None])[0]


def _start(target: Target, run: NestedRun, rng: np.random.Generator) -> NestedRun:
    """Scan the prior, for longer if little of it is valid or all of it is one plateau."""
    u, values = run.u, run.log_likelihood
    while True:
        more = rng.uniform(EDGE, 1 - EDGE, (max(2 * run.size, len(u)), target.dimension))
        u, values = np.vstack([u, more]), np.append(values, _evaluate(target, more))
        patience = MAX_INVALID_DRAWS if values.min() < -1e30 else 16 * run.size
        if (values > values.min()).sum() >= run.size // 2 or len(u) > patience:
            break
    if values.max() < -1e30:
        raise InputError(
            f"The likelihood is NaN or zero at each of {len(u)} draws from the priors. "
            "Check the model at typical parameters, and narrow the priors to where it is defined."
        )
    return replace(_with_live(run, 0, u, values, 0.0, 0.0), calls=len(u))


def _with_live(run: NestedRun, dead: int, u: Array, values: Array, log_volume: float, variance: float) -> NestedRun:
    order, n = np.argsort(values, kind="stable"), len(u)
    return replace(
        run,
        u=np.vstack([run.u[:dead], u[order]]),
        log_likelihood=np.append(run.log_likelihood[:dead], values[order]),
        log_volume=np.append(run.log_volume[:dead], np.full(n, log_volume - np.log(n))),
        variance=np.append(run.variance[:dead], np.full(n, variance)),
        live=n,
        steps=run.steps + 1,
    )


def _step(target: Target, run: NestedRun) -> NestedRun:
    kept, first_live = run.size // 2, len(run.u) - run.live
    threshold = run.log_likelihood[-kept - 1]
    # Points that tie with the threshold die together, which keeps the volume of a plateau right.
    dead = int(np.searchsorted(run.log_likelihood, threshold, side="right"))
    u, values = run.u[dead:], run.log_likelihood[dead:]
    can_add = run.log_likelihood[-1] + run.log_volume[-1] + np.log(run.live)
    converged = can_add < _log_sum(run.log_weights[:first_live]) + np.log(REMAINDER)
    if converged or not len(u) or run.steps > MAX_STEPS or (region := region_around(run.u[-kept:])) is None:
        return replace(run, finished=True)
    log_volume = run.log_volume[-1] + np.log(len(u))
    variance = run.variance[-1] + 1 / len(u) - 1 / run.live

    calls, found = 0, 0
    worst_efficiency = 1 / (CALLS_PER_SLICE * run.slice_steps)
    efficiency = run.efficiency
    while len(u) < 0.9 * run.size and efficiency > worst_efficiency:
        tried = from_region(region, int((run.size - len(u)) / efficiency) + 1)
        if not len(tried):
            break
        tried_values = _evaluate(target, tried)
        above = tried_values > threshold
        u, values = np.vstack([u, tried[above]]), np.append(values, tried_values[above])
        calls, found = calls + len(tried), found + int(above.sum())
        efficiency = (found + 1) / (calls + 1)
    if len(u) < 0.9 * run.size:

        def counted(points: Array) -> Array:
            nonlocal calls
            calls += len(points)
            return _evaluate(target, points)

        walked, walked_values = by_slices(region, u, values, threshold, run.size - len(u), run.slice_steps, counted)
        u, values = np.vstack([u, walked]), np.append(values, walked_values)
        # Regions often work again once the live points have settled in the peak.
        efficiency *= 1.3
    run = _with_live(run, dead, u, values, log_volume, variance)
    return replace(run, calls=run.calls + calls, efficiency=float(min(efficiency, 0.5)))
