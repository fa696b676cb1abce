"""Simulation-based calibration: where the true values fall in the posteriors of data drawn from the prior."""

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration import engine
from bxa_plus.calibration.replicates import Replicates
from bxa_plus.calibration.runs import Block, Run, blocks_of
from bxa_plus.evidence.weights import normalised

# ln L is known no better than this, so closer values are tied.
LIKELIHOOD_TIES = 0.01


def ranks_of_truths(generator: Replicates, numbers: range, run: Run, stage: str) -> Array:
    """The posterior probability below the truth, for each parameter and then ln L. A failed fit gives NaN."""
    blocks = blocks_of(1, numbers, engine.block_length(generator.problem, engine.SEPARATE_BLOCK))
    return np.concatenate([ranks for _, ranks in run.blocks(stage, _block, generator, blocks)])


def _block(generator: Replicates, block: Block) -> Array:
    (_, start, stop), problem = block, generator.problem
    (theta, data), rng = generator.between(start, stop), np.random.default_rng([*generator.seed, start, 1])
    truths = np.hstack([theta, problem.surface(data)(theta[:, None])])
    ties, ranks = np.append(np.zeros(theta.shape[1]), LIKELIHOOD_TIES), np.empty(truths.shape)
    for found in engine.checked_posteriors(engine.Fitted(problem, None), data, rng, not start):
        # One data set at a time, since a shared bank has many points.
        for row, index in enumerate(found.sets):
            weights = normalised(found.log_weights[row])
            used = weights > 1e-6 * weights.max()
            points = np.column_stack([problem.from_normal(found.z[row, used]), found.log_likelihood[row, used]])
            offset = points - truths[index]
            rank = weights[used] @ ((offset < -ties) + (np.abs(offset) <= ties) * rng.random(ties.size))
            ranks[index] = rank if found.reliable[row] else np.nan
    return ranks
