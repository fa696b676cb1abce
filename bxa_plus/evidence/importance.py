"""Adaptive importance sampling of many posteriors in step.

Every round draws afresh from a frozen proposal, so the round that is accepted has an honest error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.adaptation import Round, adapted, remembered, thinned
from bxa_plus.evidence.climb import Peaks
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.modes import laplace_mixture
from bxa_plus.evidence.ridges import ridge_points
from bxa_plus.evidence.target import Target, log_prior
from bxa_plus.evidence.weights import effective_size, flattened, log_mean_and_error, pareto_k, relative, resample
from bxa_plus.likelihood.protocols import EXACT

DEFENCE_SHARE = 0.12
# Points below this share of the mean weight together hold less than this share of the evidence.
NEGLIGIBLE_SHARE = 0.01
# With several modes or a bending ridge, fewer samples than this can all miss a part of the posterior.
INTRICATE_SAMPLES = 800
GOOD_EFFICIENCY = 0.3
MAX_PARETO_K = 0.6
# A heavy-looking tail is harmless while no point outweighs this many of the wanted effective samples.
HARMLESS_WEIGHT = 6.0


class Effort(NamedTuple):
    effective_samples: int
    pilot_draws: int
    max_draws: int
    max_components: int
    max_rounds: int


class Sample(NamedTuple):
    """One round of draws (sets, n, d) and what it gives for each set."""

    z: Array
    log_likelihood: Array
    log_weights: Array
    log_evidence: Array
    error: Array
    effective_size: Array
    pareto_k: Array
    is_sound: Array

    def of(self, sets: Array) -> "Sample":
        """The sets where the mask is true."""
        return self if sets.all() else Sample(*(field[sets] for field in self))

    def shifted(self, offset: Array) -> "Sample":
        """With a constant added to each set's ln L."""
        values, weights = (field + offset[:, None] for field in (self.log_likelihood, self.log_weights))
        return self._replace(log_likelihood=values, log_weights=weights, log_evidence=self.log_evidence + offset)


def judge(z: Array, log_likelihood: Array, log_weights: Array, wanted: int | Array) -> Sample:
    weights, top = relative(log_weights)
    size, shape = effective_size(weights), pareto_k(weights)
    sound = (size >= wanted) & ((shape < MAX_PARETO_K) | (wanted < HARMLESS_WEIGHT * weights.sum(axis=1)))
    return Sample(z, log_likelihood, log_weights, *log_mean_and_error(weights, top.astype(float)), size, shape, sound)


def draw_sample(target: Target, proposal: Mixture, n: int, wanted: int | Array, rng: np.random.Generator) -> Sample:
    z = proposal.draw(n, rng)
    log_likelihood = target.log_likelihood(z)
    return judge(z, log_likelihood, log_likelihood + log_prior(z) - proposal.log_density(z), wanted)


def refine(
    target: Target, cloud: Array, log_weights: Array, peaks: Peaks, effort: Effort, rng: np.random.Generator
) -> Iterator[tuple[Array, Sample, Mixture]]:
    """Yield indices of data sets with their final sample and its proposal, starting from weighted points and peaks.

    A set that the effort does not suffice for comes last, with a sample that is not sound.
    """
    d, rows = target.dimension, np.arange(len(target))
    weights = flattened(log_weights, 4 * d + 8)
    components = int(np.clip(np.median(effective_size(weights)) / (8 * d), 1, effort.max_components // 3))
    shape = Mixture.fitted(*thinned(cloud, weights, 1024, rng), components, target.flat, rng)
    summits = laplace_mixture(ridge_points(target, peaks), 3 * effort.max_components // 2, target.flat)
    trust = np.clip(effective_size(relative(log_weights)[0]) / (8 * d), 0.1, 0.6)[:, None]
    mixture = Mixture.joined([(trust, shape), (1 - trust, summits)])
    # What exploration saw stays in the proposal, whatever adaptation makes of the rest.
    guard = Mixture.joined([(0.25, Mixture.prior(len(target), d)), (0.75, mixture.widened(1 + 2 / np.sqrt(d)))])

    is_intricate = (summits.weights > 0.05 * summits.weights.max(axis=1, keepdims=True)).sum(axis=1) > 3
    needed = np.maximum(effort.effective_samples, INTRICATE_SAMPLES * is_intricate)

    n, memory = effort.pilot_draws, list[Round]()
    for number in range(1, effort.max_rounds + 1):
        proposal = Mixture.joined([(1 - DEFENCE_SHARE, mixture.widened(1 + 0.25 / np.sqrt(d))), (DEFENCE_SHARE, guard)])
        sample = draw_sample(target, proposal, n, needed[rows], rng)
        done = sample.is_sound | (number == effort.max_rounds)
        if done.any():
            yield rows[done], sample.of(done), proposal[done]
        if done.all():
            return
        rows, target, sample, guard = rows[~done], target[~done], sample.of(~done), guard[~done]
        log_density = sample.log_likelihood + log_prior(sample.z)
        memory = remembered([past.of(~done) for past in memory], sample.z, log_density, proposal[~done])
        mixture = adapted(mixture[~done], memory, effort.max_components, target.flat, rng)

        efficiency = float(np.median(sample.effective_size)) / n
        # The first adaptation gains so much that its round needs no margin.
        enough = np.median(needed[rows]) * (1.25 if number > 1 else 1.0) * 1.15 ** max(number - 3, 0)
        wanted = enough if efficiency > GOOD_EFFICIENCY else min(enough, effort.pilot_draws * 0.06 * 1.6**number)
        n = int(np.clip(wanted / max(efficiency, 1e-9), effort.pilot_draws, effort.max_draws))
        if efficiency <= GOOD_EFFICIENCY:
            n = min(n, int(effort.pilot_draws * 1.5**number))


def typical_points(sample: Sample, n: int, rng: np.random.Generator) -> Array:
    chosen = resample(relative(sample.log_weights)[0], n, rng)
    return np.take_along_axis(sample.z, chosen[..., None], axis=1)


def sharpened(target: Target, sample: Sample, wanted: int, checked: Array, tolerance: float) -> Sample:
    """The sample with the exact likelihood, in place of the approximation that it was drawn with.

    If the two differ by a constant at the `checked` points, within `tolerance`, that constant is added. Otherwise
    the points that carry weight are evaluated again.
    """
    if target.precision == EXACT:
        return sample
    exact = target.exact
    with np.errstate(invalid="ignore"):
        offsets = exact.log_likelihood(checked) - target.log_likelihood(checked)
        close = np.ptp(offsets, axis=1) < tolerance
    sample = sample.shifted(np.nan_to_num(offsets.mean(axis=1), posinf=0, neginf=0))
    if close.all():
        return sample
    values, log_weights = sample.log_likelihood.copy(), sample.log_weights.copy()
    for row in np.flatnonzero(~close):
        weights = relative(log_weights[row])[0]
        heavy = np.flatnonzero(weights > NEGLIGIBLE_SHARE * weights.mean())
        change = exact[np.array([row])].log_likelihood(sample.z[None, row, heavy])[0] - values[row, heavy]
        values[row, heavy] += change
        log_weights[row, heavy] += change
    return judge(sample.z, values, log_weights, int(0.8 * wanted))
