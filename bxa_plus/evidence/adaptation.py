"""Improve a proposal from the draws of its latest rounds."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.weights import effective_size, flattened, relative

REMEMBERED_ROUNDS = 4
EMPHASIS = 0.5
ITERATIONS = 3


class Round(NamedTuple):
    """Draws (sets, n, d), the target's log density there, and that of each remembered proposal (sets, n, rounds)."""

    z: Array
    log_density: Array
    log_proposals: Array
    proposal: Mixture

    def of(self, sets: Array) -> "Round":
        return self if sets.all() else Round._make(field[sets] for field in self)


def remembered(memory: list[Round], z: Array, log_density: Array, proposal: Mixture) -> list[Round]:
    memory = memory[1 - REMEMBERED_ROUNDS :]
    latest = np.dstack([past.log_density(z) for past in (*(past.proposal for past in memory), proposal)])
    extended = (np.dstack([past.log_proposals[..., -len(memory) :], proposal.log_density(past.z)]) for past in memory)
    updated = [past._replace(log_proposals=values) for past, values in zip(memory, extended, strict=True)]
    return [*updated, Round(z, log_density, latest, proposal)]


def adapted(mixture: Mixture, memory: list[Round], most: int, flat: Array, rng: np.random.Generator) -> Mixture:
    """Refit to all remembered draws, weighted as if they came from the blend of their proposals."""
    z, log_density, log_proposals = (np.concatenate([past[field] for past in memory], axis=1) for field in range(3))
    d = z.shape[2]
    densities, top = relative(log_proposals)
    log_weights = log_density - top - np.log(densities @ [past.z.shape[1] for past in memory])
    weights = flattened(log_weights, d + 2)
    size = float(np.median(effective_size(weights)))
    # Too little proposal costs far more than too much, so places that the latest one neglects count extra.
    neglect = np.maximum(log_density - log_proposals[..., -1], -1e300)
    neglect -= (weights * neglect).sum(axis=1, keepdims=True)
    weights = flattened(log_weights + EMPHASIS * np.clip(neglect, -2, 4), d + 2)

    affordable = int(np.clip(size / (4 * d + d * d / 2), min(mixture.size + 1, most), most))
    births = max(min(affordable - mixture.size, 1 + mixture.size // 2), 1)
    # Gumbel noise picks points without replacement, in proportion to the variance that each causes.
    keys = log_weights + neglect + rng.gumbel(size=neglect.shape)
    places = np.take_along_axis(z, np.argpartition(-keys, births, axis=1)[:, :births, None], axis=1)
    grown = Mixture.joined([(0.85, mixture.heaviest(affordable - births)), (0.15, mixture.sprouts(places))])
    return grown.straightened(flat).refitted(*thinned(z, weights, int(2 * size) + 64, rng), ITERATIONS)


def thinned(z: Array, weights: Array, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most n weighted points for the same distribution. Heavy points keep their weight, and light ones are drawn."""
    if weights.shape[1] <= n:
        return z, weights
    priority = weights / rng.uniform(1e-12, 1, weights.shape)
    order = np.argpartition(-priority, n, axis=1)
    rows = np.arange(len(z))[:, None]
    kept = np.maximum(weights[rows, order[:, :n]], priority[rows, order[:, n : n + 1]])
    return z[rows, order[:, :n]], kept / kept.sum(axis=1, keepdims=True)
