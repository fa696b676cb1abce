"""Score many data sets on shared points, so that each prediction is computed once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.importance import Sample, judge, thinned
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.target import Target, log_prior
from bxa_plus.evidence.weights import effective_size, relative

# Each round draws a bank afresh, from a proposal fitted to the posteriors that are still short of samples.
ROUND_SIZES = (4096, 4096, 8192, 16384, 32768)
UNSHARED_SIZE = 1024
MAX_BANK_CELLS = 3e7
SCORED_CELLS = 2**19
# Refining one data set alone costs about as much as this many points of the bank.
COST_ALONE = 3000
COMPONENTS = 12
KEPT_POINTS = 128
PRIOR_STARTS = 4


class Leftovers(NamedTuple):
    """The data sets that the bank did not settle, each with its heaviest points and its best draws of the prior."""

    sets: Array
    cloud: Array
    log_weights: Array
    prior_starts: Array


def score_on_banks(
    target: Target, guide: Mixture | None, wanted: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Sample] | Leftovers]:
    """Yield the data sets that reach `wanted` effective samples, and last the leftovers.

    `guide` is a proposal for data like these, such as that of the observed spectrum.
    """
    d, sets = target.dimension, np.arange(len(target))
    prior = Mixture.prior(1, d)
    guard = prior if guide is None else Mixture.joined([(0.4, prior), (0.6, guide.widened(1.5))])
    proposal, largest = guard, max(int(MAX_BANK_CELLS / max(target.data[0].size, 1)), 256)
    sizes = ROUND_SIZES if target.problem.likelihood.shares_predictions else (UNSHARED_SIZE,)
    prior_starts = np.empty((len(target), PRIOR_STARTS, d))
    for number, size in enumerate(sizes):
        z = proposal.draw(min(size, largest), rng)[0]
        offset = log_prior(z) - proposal.log_density(z[None])[0]
        score = target[sets].surface.shared(target.problem.from_normal(z))
        pooled, unsettled = np.zeros(len(z)), []
        for start in range(0, len(sets), step := max(SCORED_CELLS // len(z), 1)):
            values, constant = score(slice(start, start + step))
            log_weights = values + offset.astype(values.dtype)
            weights = relative(log_weights)[0]
            reached = effective_size(weights)
            if (settled := reached >= wanted).any():
                points = np.broadcast_to(z, (settled.sum(), *z.shape))
                sample = judge(points, values[settled], log_weights[settled], wanted)
                settled[settled] = sample.is_sound
                yield sets[start : start + step][settled], sample.of(sample.is_sound).shifted(constant[settled])
            rest = np.flatnonzero(~settled)
            pooled += (1 / np.maximum(weights[rest].sum(axis=1), 1)) @ weights[rest]
            heaviest = np.argpartition(-log_weights[rest], KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
            unsettled.append((start + rest, reached[rest], heaviest, log_weights[rest[:, None], heaviest]))
            if not number:
                prior_starts[start + rest] = _spread_starts(z, log_weights[rest], offset)
        rest, reached, heaviest, log_weights = map(np.concatenate, zip(*unsettled, strict=True))
        sets = sets[rest]
        if (
            number + 1 == len(sizes)
            or not _worth_another(reached, wanted, sizes[number + 1], number)
            or not pooled.any()
        ):
            break
        fitted = Mixture.fitted(*thinned(z[None], pooled[None] / pooled.sum(), 2048, rng), COMPONENTS, rng)
        proposal = Mixture.joined([(0.85, fitted), (0.15, guard)])
    yield Leftovers(sets, z[heaviest], log_weights.astype(float), prior_starts[sets])


def _worth_another(reached: Array, wanted: int, size: int, number: int) -> bool:
    """The first round says little about what an adapted proposal will do."""
    hopeful = (reached > wanted / (8 if number else 150)).sum()
    return hopeful * COST_ALONE > size + len(reached) * size / 150


def _spread_starts(z: Array, log_weights: Array, offset: Array) -> Array:
    """The best point in each of a few subsets of those that are as wide as the prior, so that starts differ."""
    wide = np.argsort(-offset)[: len(z) // 4 // PRIOR_STARTS * PRIOR_STARTS].reshape(-1, PRIOR_STARTS).T
    return z[wide[np.arange(PRIOR_STARTS), log_weights[:, wide].argmax(axis=2)]]
