"""Mixtures of Student-t distributions, one for each data set, as proposals for importance sampling.

Normal coordinates z suit a parameter that is unconstrained or pressed against a limit. But they bend the thin, straight
ridges that products of normalisations make under flat priors. So along each axis a component lives either in z or in
the unit interval u = Φ(z). A draw outside that interval is given no weight.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtr, ndtri

from bxa_plus.arrays import Array
from bxa_plus.evidence.weights import resample
from bxa_plus.storage.records import record

PIECE_CELLS = 2**17
# An axis is part of a ridge if fixing the others narrows it by this factor.
RIDGE = 1.4
# So far out that the prior density is zero.
OUTSIDE = 40.0


def _log_slope(z: Array) -> Array:
    """ln du/dz."""
    return -0.5 * (z * z + np.log(2 * np.pi))


@record("mixture")
class Mixture:
    """`weights` is (sets, k) and `means` (sets, k, d). Each scale matrix is F Fᵀ, with F from `factors`.

    `in_cube` (sets, k, d) marks the axes on which a component lives in u.
    """

    weights: Array
    means: Array
    factors: Array
    in_cube: Array

    @classmethod
    def normal(cls, weights: Array, means: Array, factors: Array) -> "Mixture":
        return cls(weights, means, factors, np.zeros(means.shape, dtype=bool))

    @classmethod
    def prior(cls, sets: int, d: int) -> "Mixture":
        return cls.normal(np.ones((sets, 1)), np.zeros((sets, 1, d)), np.tile(np.eye(d), (sets, 1, 1, 1)))

    @classmethod
    def joined(cls, parts: Sequence[tuple[Any, "Mixture"]]) -> "Mixture":
        """Each part comes with its share: a number, or a column with one for each set."""
        fields = zip(*((share * p.weights, p.means, p.factors, p.in_cube) for share, p in parts), strict=True)
        weights, *rest = (np.concatenate(field, axis=1) for field in fields)
        return cls(weights / weights.sum(axis=1, keepdims=True), *rest)

    @classmethod
    def fitted(cls, z: Array, weights: Array, components: int, flat: Array, rng: np.random.Generator) -> "Mixture":
        """A fit from scratch to weighted points (sets, n, d). `flat` marks the axes whose prior is flat."""
        sets, _, d = z.shape
        centred = z - (weights[:, None] @ z)
        covariance = (centred * weights[..., None]).swapaxes(1, 2) @ centred
        covariance += (1e-6 * np.einsum("sii->si", covariance) + 1e-20)[..., None] * np.eye(d)
        means = np.take_along_axis(z, resample(weights, components, rng)[..., None], axis=1)
        factors = np.repeat(np.linalg.cholesky(covariance)[:, None], components, axis=1)
        start = cls.normal(np.full((sets, components), 1 / components), means, factors)
        return start.refitted(z, weights, 3).straightened(flat).refitted(z, weights, 3)

    def __getitem__(self, chosen: Any) -> "Mixture":
        """Some of the sets, or with a pair of index arrays some of their components too."""
        weights = self.weights[chosen]
        return Mixture(
            weights / weights.sum(axis=1, keepdims=True), self.means[chosen], self.factors[chosen], self.in_cube[chosen]
        )

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    def heaviest(self, count: int) -> "Mixture":
        return self[np.arange(len(self.weights))[:, None], np.argsort(-self.weights, axis=1)[:, :count]]

    def pooled(self) -> "Mixture":
        """The components of all sets as one mixture."""
        fields = self.weights / len(self.weights), self.means, self.factors, self.in_cube
        return Mixture(*(field.reshape(1, -1, *field.shape[2:]) for field in fields))

    def widened(self, factor: float) -> "Mixture":
        return replace(self, factors=self.factors * factor)

    def straightened(self, flat: Array) -> "Mixture":
        """Move the flat axes that take part in a ridge to u."""
        narrowing = np.linalg.norm(self.factors, axis=3) * np.linalg.norm(np.linalg.inv(self.factors), axis=2)
        move = flat & ~self.in_cube & (narrowing > RIDGE) & (np.abs(self.means) < 6)
        slope = np.exp(_log_slope(self.means), where=move, out=np.ones(move.shape))
        means = np.where(move, ndtr(self.means), self.means)
        return Mixture(self.weights, means, self.factors * slope[..., None], self.in_cube | move)

    @property
    def _freedom(self) -> float:
        # Fixed tails would waste most draws in many dimensions.
        return 5 + self.means.shape[2]

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array, Array]:
        """The axes that any component has in u, and what `_whitened` needs: a matrix, an offset and a log height."""
        axes = np.flatnonzero(self.in_cube.any(axis=(0, 1)))
        inverse, in_cube = np.linalg.inv(self.factors), self.in_cube[:, :, None]
        matrix = np.concatenate([inverse * ~in_cube, (inverse * in_cube)[..., axes]], axis=3)
        height = np.log(np.maximum(self.weights, 1e-300)) - np.linalg.slogdet(self.factors)[1]
        sets = len(inverse)
        offset = (inverse @ self.means[..., None]).reshape(sets, -1, 1)
        return axes, matrix.reshape(sets, -1, matrix.shape[3]), offset, height[..., None]

    def _whitened(self, z: Array) -> Iterator[tuple[tuple[slice, slice], Array, Array, Array]]:
        """In pieces: points in each component's frame (sets, k, d, n), their squared lengths, and the log heights."""
        axes, matrix, offset, height = self._whitening
        sets, n, d = z.shape
        points = max(PIECE_CELLS // (self.size * d), 256)
        together = max(points // n, 1)
        for first in range(0, sets, together):
            for start in range(0, n, points):
                rows, columns = slice(first, first + together), slice(start, start + points)
                normal = z[rows, columns].swapaxes(1, 2)
                y = matrix[rows] @ np.concatenate([normal, ndtr(normal[:, axes])], axis=1)
                y -= offset[rows]
                y = y.reshape(len(y), self.size, d, -1)
                heights = self.in_cube[rows][..., axes].astype(float) @ _log_slope(normal[:, axes])
                heights += height[rows]
                yield (rows, columns), y, np.einsum("skdn,skdn->skn", y, y), heights

    def log_density(self, z: Array) -> Array:
        d, freedom = z.shape[2], self._freedom
        result = np.empty(z.shape[:2])
        for piece, _, squared, heights in self._whitened(z):
            squared += freedom
            terms = np.log(squared, out=squared)
            terms *= -(freedom + d) / 2
            terms += heights
            top = _to_relative(terms)
            result[piece] = top + np.log(terms.sum(axis=1))
        scale = (freedom * np.log(freedom) - d * np.log(np.pi)) / 2
        return result + gammaln((freedom + d) / 2) - gammaln(freedom / 2) + scale

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, grouped by component."""
        sets, _, d = self.means.shape
        z = rng.standard_normal((sets, n, d))
        z *= np.sqrt(self._freedom / rng.chisquare(self._freedom, (sets, n, 1)))
        return self._placed(z, rng.multinomial(n, self.weights))

    def draw_evenly(self, n: int, rng: np.random.Generator) -> Array:
        """Draws of a single mixture from a scrambled Sobol sequence, whose averages err less than independent ones."""
        from scipy.stats import qmc

        u = qmc.Sobol(self.means.shape[2] + 2, seed=rng).random_base2(math.ceil(math.log2(n)))[:n] + 2.0**-31
        u = u[np.argsort(u[:, 0])]
        counts = np.diff(np.searchsorted(u[:, 0], np.cumsum(self.weights[0])[:-1]), prepend=0, append=n)
        z = ndtri(u[:, 1:-1]) * np.sqrt(self._freedom / (2 * gammaincinv(self._freedom / 2, u[:, -1:])))
        return self._placed(z[None], counts[None])

    def _placed(self, z: Array, counts: Array) -> Array:
        """Move standard draws (sets, n, d) to the components, so many to each in turn."""
        d = z.shape[2]
        ends = np.cumsum(counts, axis=1)
        for row, k in zip(*np.nonzero(counts), strict=True):
            block = z[row, ends[row, k] - counts[row, k] : ends[row, k]]
            block[:] = block @ self.factors[row, k].T + self.means[row, k]
        in_cube = np.repeat(self.in_cube.reshape(-1, d), counts.ravel(), axis=0).reshape(z.shape)
        z[in_cube] = ndtri(np.clip(z[in_cube], 0, 1)).clip(-OUTSIDE, OUTSIDE)
        return z

    def refitted(self, z: Array, weights: Array, iterations: int) -> "Mixture":
        """Expectation-maximisation on weighted points, with Gaussian responsibilities.

        Moments are taken in each component's old frame and drawn towards it as if it had a few points of its own,
        so a component with little support changes little and never collapses.
        """
        mixture, d = self, z.shape[2]
        counted = weights / (weights * weights).sum(axis=1, keepdims=True)
        for _ in range(iterations):
            support, first, second = (np.zeros(a.shape) for a in (self.weights, self.means, self.factors))
            for piece, y, squared, share in mixture._whitened(z):
                share -= 0.5 * squared
                _to_relative(share)
                share *= (counted[piece] / share.sum(axis=1))[:, None]
                support[piece[0]] += share.sum(axis=2)
                first[piece[0]] += (y @ share[..., None])[..., 0]
                second[piece[0]] += (y * share[:, :, None]) @ y.swapaxes(2, 3)
            shift = first / (support + 1)[..., None]
            scatter = second - first[..., None] * shift[..., None, :]
            scatter += (d + 1e-9 * np.einsum("skii->sk", second))[..., None, None] * np.eye(d)
            mixture = Mixture(
                0.95 * support / support.sum(axis=1, keepdims=True) + 0.05 / self.size,
                mixture.means + (mixture.factors @ shift[..., None])[..., 0],
                mixture.factors @ np.linalg.cholesky(scatter / (support + d)[..., None, None]),
                self.in_cube,
            )
        return mixture

    def sprouts(self, z: Array) -> "Mixture":
        """New components at these points (sets, n, d), each shaped like its nearest old one."""
        nearest: Array = np.empty(z.shape[:2], dtype=int)
        for piece, _, squared, heights in self._whitened(z):
            nearest[piece] = (heights - (self._freedom + z.shape[2]) / 2 * np.log(self._freedom + squared)).argmax(
                axis=1
            )
        parents = self[np.arange(len(z))[:, None], nearest]
        weights = np.full(nearest.shape, 1 / nearest.shape[1])
        return replace(parents, weights=weights, means=np.where(parents.in_cube, ndtr(z), z))


def _to_relative(terms: Array) -> Array:
    """Turn logarithms (sets, k, n) into values over the largest of the k, in place, and return its logarithm."""
    top = terms.max(axis=1)
    terms -= top[:, None]
    np.exp(np.maximum(terms, -300, out=terms), out=terms)
    return top
