"""Evaluate a statistic on predictions in pieces that fit the processor's cache."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from bxa_plus.arrays import Array
from bxa_plus.likelihood.protocols import SharedPoints
from bxa_plus.likelihood.reduction import Prediction
from bxa_plus.likelihood.statistics import Poisson, Wstat, truncate

PIECE_CELLS = 2**17
# Fewer rows than this would make the product with the response memory-bound.
MIN_PIECE_ROWS = 64


def valid_or_impossible(log_likelihood: Array) -> Array:
    log_likelihood[~np.isfinite(log_likelihood)] = -np.inf
    return log_likelihood


class CountSurface:
    def __init__(
        self, predict: Prediction, statistic: Callable[[Array, Any], Poisson | Wstat], data: Array, dtype: Any
    ) -> None:
        self.predict, self.data, self.dtype = predict, data, dtype
        self._new_statistic = statistic
        self._rows = max(PIECE_CELLS // data.shape[1], MIN_PIECE_ROWS)

    @cached_property
    def _statistic(self) -> Poisson | Wstat:
        return self._new_statistic(self.data, self.dtype)

    def _of(self, sets: slice) -> Poisson | Wstat:
        return self._statistic if len(self.data) == 1 else self._statistic[sets]

    def _pieces(self, sets: int, n: int, rows_each: int = 1) -> Iterator[tuple[slice, slice]]:
        points = max(self._rows // rows_each, 1)
        together = max(points // max(n, 1), 1)
        for first in range(0, sets, together):
            for start in range(0, n, points):
                yield slice(first, first + together), slice(start, start + points)

    def _predict(self, theta: Array) -> Array:
        expected = self.predict(theta.reshape(math.prod(theta.shape[:-1]), theta.shape[-1]))
        return expected.reshape(*theta.shape[:-1], -1)

    @np.errstate(all="ignore")
    def __call__(self, theta: Array) -> Array:
        result = np.empty(theta.shape[:2])
        for sets, points in self._pieces(*theta.shape[:2]):
            result[sets, points] = self._of(sets)(self._predict(theta[sets, points]))
        return valid_or_impossible(result)

    @np.errstate(all="ignore")
    def derivatives(self, theta: Array, steps: Array) -> tuple[Array, Array]:
        """Fisher scoring, which needs only first derivatives of the prediction."""
        d = theta.shape[2]
        stencil = np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])
        gradient, curvature = np.empty(theta.shape), np.empty((*theta.shape, d))
        for piece in self._pieces(len(theta), theta.shape[1], rows_each=len(stencil)):
            expected = self._predict(theta[piece][:, :, None] + steps[piece][:, :, None] * stencil)
            centre, ahead, behind = np.split(expected, [1, d + 1], axis=2)
            jacobian = np.subtract(ahead, behind, dtype=float)
            # Beside an impossible region, the difference is one-sided.
            if np.isnan(jacobian[..., 0]).any():
                one_sided = 2.0 * np.where(np.isnan(ahead), centre - behind, ahead - centre)
                jacobian = np.where(np.isnan(jacobian), one_sided, jacobian)
            slope, information = self._of(piece[0]).slope_and_information(expected[:, :, 0].astype(float))
            gradient[piece] = (jacobian @ slope[..., None])[..., 0] / 2
            curvature[piece] = (jacobian * information[:, :, None]) @ jacobian.swapaxes(2, 3) / 4
        return gradient, curvature

    @np.errstate(all="ignore")
    def shared(self, theta: Array) -> SharedPoints:
        expected = np.concatenate([self.predict(theta[points]) for _, points in self._pieces(1, len(theta))])
        if isinstance(self._statistic, Poisson):
            return self._by_matrix_product(truncate(expected))

        @np.errstate(all="ignore")
        def score(sets: slice) -> tuple[Array, Array]:
            chosen = range(len(self.data))[sets]
            result = np.empty((len(chosen), len(theta)))
            for row, index in enumerate(chosen):
                statistic = self._statistic[index : index + 1]
                for _, points in self._pieces(1, len(theta)):
                    result[row, points] = statistic(expected[None, points].copy())
            return valid_or_impossible(result), np.zeros(len(chosen))

        return score

    def _by_matrix_product(self, expected: Array) -> SharedPoints:
        """ln L = counts · ln μ − Σ μ, with a typical spectrum taken out so that float32 keeps its digits."""
        typical = (np.median(self.data, axis=0) + 0.5).astype(self.dtype)
        excess = expected.sum(axis=1, dtype=float) - typical.sum(dtype=float)
        expected /= typical
        logarithm = np.log(np.maximum(expected, np.finfo(self.dtype).tiny, out=expected), out=expected)
        logarithm[~np.isfinite(excess)] = 0
        minus_excess = valid_or_impossible((-excess).astype(self.dtype))
        log_typical = np.log(typical, dtype=float)

        def score(sets: slice) -> tuple[Array, Array]:
            data = self.data[sets]
            result = data.astype(self.dtype) @ logarithm.T
            result += minus_excess
            return result, data @ log_typical - typical.sum(dtype=float) - gammaln(data + 1).sum(axis=1)

        return score
