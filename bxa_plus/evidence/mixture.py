"""Mixtures of Student-t distributions, one for each data set, as proposals for importance sampling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bxa_plus.arrays import Array
from bxa_plus.evidence.weights import normalised, resample
from bxa_plus.storage.records import record

PIECE_CELLS = 2**17


@record("mixture")
class Mixture:
    """`weights` is (sets, k) and `means` (sets, k, d). Each scale matrix is F Fᵀ, with F from `factors`."""

    weights: Array
    means: Array
    factors: Array

    @classmethod
    def prior(cls, sets: int, dimension: int) -> "Mixture":
        return cls(np.ones((sets, 1)), np.zeros((sets, 1, dimension)), np.tile(np.eye(dimension), (sets, 1, 1, 1)))

    @classmethod
    def joined(cls, parts: Sequence[tuple[float, "Mixture"]]) -> "Mixture":
        weights = np.concatenate([share * part.weights for share, part in parts], axis=1)
        means, factors = (np.concatenate([getattr(p, name) for _, p in parts], axis=1) for name in ("means", "factors"))
        return cls(weights / weights.sum(axis=1, keepdims=True), means, factors)

    @classmethod
    def fitted(cls, z: Array, weights: Array, components: int, rng: np.random.Generator) -> "Mixture":
        """A fit from scratch to weighted points (sets, n, d)."""
        sets, _, d = z.shape
        centred = z - (weights[:, None] @ z)
        covariance = (centred * weights[..., None]).swapaxes(1, 2) @ centred
        covariance += (1e-6 * np.einsum("sii->si", covariance) + 1e-20)[..., None] * np.eye(d)
        means = np.take_along_axis(z, resample(weights, components, rng)[..., None], axis=1)
        factors = np.repeat(np.linalg.cholesky(covariance)[:, None], components, axis=1)
        return cls(np.full((sets, components), 1 / components), means, factors).refitted(z, weights, 6)

    def __getitem__(self, sets: Array | slice) -> "Mixture":
        return Mixture(self.weights[sets], self.means[sets], self.factors[sets])

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    def heaviest(self, count: int) -> "Mixture":
        if count >= self.size:
            return self
        chosen = np.arange(len(self.weights))[:, None], np.argsort(-self.weights, axis=1)[:, :count]
        weights = self.weights[chosen]
        return Mixture(weights / weights.sum(axis=1, keepdims=True), self.means[chosen], self.factors[chosen])

    def widened(self, factor: float) -> "Mixture":
        return replace(self, factors=self.factors * factor)

    @property
    def _freedom(self) -> float:
        # Fixed tails would waste most draws in many dimensions.
        return 5 + self.means.shape[2]

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        """Inverse factors stacked as (sets, k d, d), the whitened means, and ln of weight over volume."""
        sets, _, d = self.means.shape
        inverse = np.linalg.inv(self.factors)
        height = np.log(np.maximum(self.weights, 1e-300)) - np.linalg.slogdet(self.factors)[1]
        return inverse.reshape(sets, -1, d), (inverse @ self.means[..., None]).reshape(sets, -1, 1), height[..., None]

    def _whitened(self, z: Array) -> Iterator[tuple[tuple[slice, slice], Array, Array]]:
        """In pieces: points in each component's frame (sets, k, d, n), and their squared lengths (sets, k, n)."""
        inverse, offset, _ = self._whitening
        sets, n, d = z.shape
        points = max(PIECE_CELLS // (self.size * d), 256)
        together = max(points // n, 1)
        for first in range(0, sets, together):
            for start in range(0, n, points):
                rows, columns = slice(first, first + together), slice(start, start + points)
                y = inverse[rows] @ z[rows, columns].swapaxes(1, 2)
                y -= offset[rows]
                y = y.reshape(len(y), self.size, d, -1)
                yield (rows, columns), y, np.einsum("skdn,skdn->skn", y, y)

    def distances(self, z: Array) -> Array:
        """Squared Mahalanobis distances, shaped (sets, n, k)."""
        result = np.empty((*z.shape[:2], self.size))
        for piece, _, squared in self._whitened(z):
            result[piece] = squared.swapaxes(1, 2)
        return result

    def log_density(self, z: Array) -> Array:
        d, freedom = z.shape[2], self._freedom
        result = np.empty(z.shape[:2])
        for piece, _, squared in self._whitened(z):
            squared += freedom
            terms = np.log(squared, out=squared)
            terms *= -(freedom + d) / 2
            terms += self._whitening[2][piece[0]]
            top = _to_relative(terms)
            result[piece] = top + np.log(terms.sum(axis=1))
        constant = (
            gammaln((freedom + d) / 2) - gammaln(freedom / 2) + (freedom * np.log(freedom) - d * np.log(np.pi)) / 2
        )
        return result + constant

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, grouped by component."""
        sets, _, d = self.means.shape
        z = rng.standard_normal((sets, n, d))
        z *= np.sqrt(self._freedom / rng.chisquare(self._freedom, (sets, n, 1)))
        for row, counts in enumerate(rng.multinomial(n, self.weights)):
            ends = np.cumsum(counts)
            for k in np.flatnonzero(counts):
                block = z[row, ends[k] - counts[k] : ends[k]]
                block[:] = block @ self.factors[row, k].T + self.means[row, k]
        return z

    def refitted(self, z: Array, weights: Array, iterations: int) -> "Mixture":
        """Expectation-maximisation on weighted points, with Gaussian responsibilities.

        Moments are taken in each component's old frame and drawn towards it as if it had a few points of its own,
        so a component with little support changes little and never collapses.
        """
        mixture, d = self, z.shape[2]
        effective = 1 / (weights * weights).sum(axis=1)[:, None]
        for _ in range(iterations):
            mass, first, second = (np.zeros(a.shape) for a in (self.weights, self.means, self.factors))
            for piece, y, share in mixture._whitened(z):
                share *= -0.5
                share += mixture._whitening[2][piece[0]]
                _to_relative(share)
                share *= (weights[piece] / share.sum(axis=1))[:, None]
                mass[piece[0]] += share.sum(axis=2)
                first[piece[0]] += (y @ share[..., None])[..., 0]
                second[piece[0]] += (y * share[:, :, None]) @ y.swapaxes(2, 3)
            support = (mass * effective)[..., None]
            shift = first * effective[..., None] / (support + 1)
            scatter = (
                second * effective[..., None, None] - (support + 1)[..., None] * shift[..., None] * shift[..., None, :]
            )
            scatter += (d + 1e-9 * np.einsum("skii->sk", scatter))[..., None, None] * np.eye(d)
            means = mixture.means + (mixture.factors @ shift[..., None])[..., 0]
            factors = mixture.factors @ np.linalg.cholesky(scatter / (support + d)[..., None])
            mixture = Mixture(0.95 * mass / mass.sum(axis=1, keepdims=True) + 0.05 / self.size, means, factors)
        return mixture

    def sprouts(self, z: Array, log_weights: Array, count: int, rng: np.random.Generator) -> "Mixture":
        """New components where the weights are largest, each shaped like its nearest old one."""
        rows = np.arange(len(z))[:, None]
        # Gumbel noise picks points without replacement, with chances in proportion to the squared weights.
        keys = 2 * log_weights + rng.gumbel(size=log_weights.shape)
        means = z[rows, np.argpartition(-keys, count, axis=1)[:, :count]]
        nearest = (self._whitening[2].swapaxes(1, 2) - self.distances(means) / 2).argmax(axis=2)
        return Mixture(normalised(np.zeros(nearest.shape)), means, self.factors[rows, nearest] * 0.8)


def _to_relative(terms: Array) -> Array:
    """Turn logarithms (sets, k, n) into values over the largest of the k, in place, and return its logarithm."""
    top = terms.max(axis=1)
    terms -= top[:, None]
    np.exp(np.maximum(terms, -300, out=terms), out=terms)
    return top
