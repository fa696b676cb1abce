"""The freedom of continuum and background as a log-linear model, which thousands of spectra can be fitted with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.selection.predictive import Predictive

# A way in which the fitted model varies is kept if its posterior variance reaches this share of the Poisson variance.
SMALLEST_VARIANCE = 0.02
# A prior this many Poisson variances wide leaves a coefficient free.
FREE = 100.0
# A posterior variance above this share cannot be told from that of a flat prior with a few hundred draws.
UNINFORMED = 0.75
MAX_LOG_CHANGE = 4.0


@dataclass(frozen=True, eq=False)
class Continuum:
    """Counts are `mean` × exp(`design` · a), and a has a unit normal prior about `centre`."""

    mean: Array
    design: Array
    centre: Array

    @classmethod
    def of(cls, predictive: Predictive, data: Array | None = None) -> "Continuum":
        """What the fit varied is left free, so that a statistic does not depend on it.

        Given the fit's `data`, it gets instead the prior that reproduces the fit's posterior.
        """
        mean, noise = predictive.mean, np.sqrt(predictive.mean)
        scatter = np.log((predictive.source + predictive.background) / mean).clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE)
        scatter = (scatter - scatter.mean(axis=0)) * noise / np.sqrt(len(scatter))
        variance, draws = np.linalg.eigh(scatter @ scatter.T)
        kept = variance > SMALLEST_VARIANCE
        variance, shapes = variance[kept], scatter.T @ draws[:, kept] / np.sqrt(variance[kept])
        prior = FREE * np.maximum(variance, 1)
        if data is not None:
            prior = np.where(variance < UNINFORMED, variance / (1 - np.minimum(variance, UNINFORMED)), FREE * prior)
        fitted = shapes / noise[:, None] * np.sqrt(prior)
        unfitted = predictive.unfitted * (predictive.background.mean(axis=0) / mean)[:, None]
        centre = np.zeros(prior.size) if data is None else (mean - data) @ fitted
        return cls(mean, np.hstack([fitted, unfitted]), np.append(centre, np.zeros(unfitted.shape[1])))

    @cached_property
    def covariance(self) -> Array:
        return np.linalg.inv((self.design.T * self.mean) @ self.design + np.eye(self.centre.size))

    def fit(self, data: Array, iterations: int, lines: Array | float = 1.0) -> tuple[Array, Array]:
        """The coefficients and the expected counts that suit each row of `data`, if `lines` multiply the counts."""
        mean, design, centre, covariance = (
            part.astype(data.dtype) for part in (self.mean, self.design, self.centre, self.covariance)
        )
        coefficients, logarithm = np.zeros((len(data), centre.size), data.dtype), np.zeros(data.shape, data.dtype)
        counts = mean = np.broadcast_to(mean * lines, data.shape)
        for _ in range(iterations if centre.size else 0):
            gradient = (data - counts) @ design - (coefficients - centre)
            step = gradient @ covariance
            change = step @ design.T
            # The covariance is that of the mean, so each row's own curvature sets the length of its step.
            curvature = np.einsum("ni,ni,ni->n", counts, change, change) + (step * step).sum(axis=1)
            length = ((gradient * step).sum(axis=1) / np.maximum(curvature, 1e-20))[:, None]
            coefficients += length * step
            logarithm += length * change
            counts = mean * np.exp(logarithm.clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE))
        return coefficients, counts
