"""Every model's evidence on replicates from every generator."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration.replicates import BATCH, Replicates
from bxa_plus.errors import InputError
from bxa_plus.evidence.many import ROUTES, Posteriors, by_nested_sampling, integrate_many
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.workers import Workers
from bxa_plus.likelihood.problem import Problem
from bxa_plus.storage.records import record

logger = logging.getLogger("bxa_plus")

MAX_EVIDENCES = 10**8
# Spectra that share a bank. Where few can, smaller blocks spread better over workers.
SHARED_BLOCK, SEPARATE_BLOCK = 1500, 300
MAX_BLOCK_CELLS = 2e7
# A spot check fails if nested sampling finds a value this far away, beyond three errors.
SPOT_TOLERANCE = 0.5


class Fitted(NamedTuple):
    problem: Problem
    guide: Mixture | None


@record("replicate-evidences")
class ReplicateEvidences:
    """Shaped (generator, replicate, fitted model). `route` indexes ROUTES. `data_sums` recognises each replicate."""

    log_evidence: Array
    error: Array
    reliable: Array
    route: Array
    data_sums: Array


class _Job(NamedTuple):
    generators: Sequence[Replicates]
    fitted: Sequence[Fitted]
    seed: int


def evidences_of_replicates(
    generators: Sequence[Replicates],
    fitted: Sequence[Fitted],
    n: int,
    seed: int,
    workers: Workers,
    progress: Callable[[int, int], None],
) -> ReplicateEvidences:
    most = MAX_EVIDENCES // (len(generators) * len(fitted))
    if not isinstance(n, int | np.integer) or not 1 <= n <= most:
        raise InputError(f"n={n!r} is not usable: ask for 1 to {most:,} simulations of each of these models.")
    shares = all(g.posterior is not None and g.problem.likelihood.shares_predictions for g in generators)
    spectra = min(SHARED_BLOCK if shares else SEPARATE_BLOCK, MAX_BLOCK_CELLS / max(fitted[0].problem.data.size, 1))
    step = max(int(spectra / len(generators) / BATCH), 1) * BATCH
    blocks = [(model, start, min(start + step, n)) for start in range(0, n, step) for model in range(len(fitted))]

    shape = len(generators), n, len(fitted)
    found = ReplicateEvidences(*map(np.empty, [shape] * 4, (float, float, bool, np.int8)), np.empty(shape[:2]))
    done = 0
    progress(done, found.route.size)
    for (model, start, stop), block in zip(
        blocks, workers.map(_block, _Job(generators, fitted, seed), blocks), strict=True
    ):
        for whole, part in zip((found.log_evidence, found.error, found.reliable, found.route), block, strict=False):
            whole[:, start:stop, model] = part.reshape(len(generators), -1)
        found.data_sums[:, start:stop] = block[-1].reshape(len(generators), -1)
        progress(done := done + block[0].size, found.route.size)
    return found


def data_sums(data: Array) -> Array:
    flat = data.reshape(len(data), -1)
    return (flat * np.arange(1, flat.shape[1] + 1)).sum(axis=1)


def _block(job: _Job, block: tuple[int, int, int]) -> Array:
    """Rows of ln Z, error, reliability, route and data sum, with a column for each replicate."""
    model, start, stop = block
    problem, guide = job.fitted[model]
    data = np.concatenate([generator.between(start, stop)[1] for generator in job.generators])
    rng = np.random.default_rng([job.seed, model, start])
    table = np.empty((5, len(data)))
    table[4] = data_sums(data)

    def keep(found: Posteriors) -> None:
        table[:3, found.sets] = found.log_evidence, found.error, found.reliable
        table[3, found.sets] = ROUTES.index(found.route)

    for found in integrate_many(problem, data, guide, rng):
        keep(found)
    # The quick routes explore less than a fit does, so a fit checks each of them on this block.
    for route in range(len(ROUTES) - 1):
        if problem.names and (took_it := np.flatnonzero(table[3] == route)).size > SEPARATE_BLOCK * bool(start) / 2:
            check = by_nested_sampling(problem, data, index := rng.choice(took_it), int(rng.integers(2**63)))
            miss = abs(check.log_evidence[0] - table[0, index]) - 3 * np.hypot(check.error[0], table[1, index])
            if check.reliable[0] and miss > SPOT_TOLERANCE:
                logger.warning("A spot check failed, so %d replicates are fitted in full.", took_it.size)
                for index in took_it:
                    keep(by_nested_sampling(problem, data, index, int(rng.integers(2**63))))
    return table
