"""The peak of a posterior or a likelihood, and how well a Gaussian describes it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.weights import normalised
from bxa_plus.likelihood.function import OBSERVED, FunctionSurface
from bxa_plus.priors import LogUniform
from bxa_plus.selection.fitted import Fitted, NotApplicableError, weighted_mean
from bxa_plus.selection.prior_geometry import is_discrete

# Steps of the derivatives, in standard deviations of the posterior.
GRADIENT_STEP, CURVATURE_STEP = 1e-3, 0.05
# The Kullback–Leibler divergence beyond which a posterior is not the Gaussian of its peak. Half a Gaussian has 0.69.
MAX_DIVERGENCE = 0.25
# A peak is interior if it lies this many standard deviations inside the prior.
MARGIN = 1.5

Function = Callable[[Array], Array]


class Peak:
    """Its coordinates x are the parameters, or their logarithms where the prior is log-uniform."""

    def __init__(self, result: Fitted) -> None:
        self.problem, self.evidence = result.problem, result.evidence
        priors = self.problem.priors
        self._logarithmic = np.array([isinstance(prior, LogUniform) for prior in priors], dtype=bool)
        self._support = np.array([prior.support() for prior in priors], dtype=float).reshape(-1, 2).T
        self._lo, self._hi = self._to_x(self._support)
        self._x, weights = self._to_x(self.evidence.theta), normalised(self.evidence.log_weights)
        self._mean = weights @ self._x
        self._covariance = (self._x - self._mean).T * weights @ (self._x - self._mean)
        self._is_smooth = not any(map(is_discrete, priors))

    @property
    def log_likelihood_at_mean(self) -> float:
        return float(self._log_likelihood(self._mean[None])[0])

    @property
    def highest_log_likelihood(self) -> float:
        """The best sample, polished within the priors' ranges."""
        best = float(self.evidence.log_likelihood.max())
        if not (self._is_smooth and self.problem.names):
            return best
        return max(self._climb(self._log_likelihood, self.evidence.log_likelihood)[1], best)

    @cached_property
    def laplace(self) -> float:
        """ln Z. It is refused unless the posterior is one interior Gaussian peak."""
        if not self.problem.names:
            return self.evidence.log_evidence
        heights = self.evidence.log_likelihood + self._log_prior(self._x, 0)
        centre, height, curvature = self._interior_peak(0, heights)
        value = height + (len(centre) * np.log(2 * np.pi) - np.linalg.slogdet(curvature)[1]) / 2
        offsets = self._x - centre
        gaussian = height - value - np.einsum("ni,ij,nj->n", offsets, curvature, offsets) / 2
        divergence = weighted_mean(heights - self.evidence.log_evidence - gaussian, self.evidence.log_weights).value
        if not max(divergence, abs(value - self.evidence.log_evidence) - 3 * self.evidence.error) < MAX_DIVERGENCE:
            raise NotApplicableError("the posterior is not one Gaussian peak")
        return float(value)

    @cached_property
    def regular_log_likelihood(self) -> float:
        """The maximum that AIC and BIC need. Modes of the smooth background keep their priors, as measurements."""
        _ = self.laplace
        if not self.problem.names:
            return self.evidence.log_evidence
        size = self.problem.source_size
        height = self._interior_peak(size, self.evidence.log_likelihood + self._log_prior(self._x, size))[1]
        return height - float(self._log_prior(np.zeros((1, len(self._mean))), size)[0])

    def _to_x(self, theta: Array) -> Array:
        return np.log(theta, out=theta.copy(), where=self._logarithmic)

    def _to_theta(self, x: Array) -> Array:
        return np.clip(np.exp(x, out=x.copy(), where=self._logarithmic), *self._support)

    def _log_likelihood(self, x: Array) -> Array:
        return self.problem.log_likelihood(self._to_theta(x))

    def _log_prior(self, x: Array, first: int) -> Array:
        """The density in x of the parameters from `first` on."""
        theta, total = self._to_theta(x), np.zeros(len(x))
        for column, prior in list(enumerate(self.problem.priors))[first:]:
            total += prior.logpdf(theta[:, column]) + (x[:, column] if self._logarithmic[column] else 0)
        return total

    @np.errstate(all="ignore")
    def _climb(self, function: Function, heights: Array) -> tuple[Array, float]:
        from scipy import optimize

        start, scale = self._x[heights.argmax()], np.sqrt(np.diag(self._covariance)) + 1e-300
        d, lo, hi = len(start), (self._lo - start) / scale, (self._hi - start) / scale
        stencil = np.vstack([np.zeros(d), np.eye(d), -np.eye(d)]) * GRADIENT_STEP

        def loss(y: Array) -> tuple[float, Array]:
            points = np.clip(y + stencil, lo, hi)
            values = np.clip(heights.max() - function(start + points * scale), -1e10, 1e10)
            return values[0], (values[1 : d + 1] - values[d + 1 :]) / np.diag(points[1 : d + 1] - points[d + 1 :])

        options = {"ftol": 1e-7, "gtol": 1e-3, "maxfun": 200}
        found = optimize.minimize(loss, np.zeros(d), jac=True, bounds=optimize.Bounds(lo, hi), options=options)
        return start + found.x * scale, float(heights.max() - found.fun)

    def _interior_peak(self, first: int, heights: Array) -> tuple[Array, float, Array]:
        """The place, height and curvature of the likelihood times the priors from `first` on."""
        if not self._is_smooth:
            raise NotApplicableError("a parameter is discrete")

        def function(x: Array) -> Array:
            return self._log_likelihood(x) + self._log_prior(x, first)

        centre, height = self._climb(function, heights)
        room = np.minimum(centre - self._lo, self._hi - centre)
        self._require_room(room, self._covariance)
        d, axes = len(centre), np.linalg.cholesky(self._covariance)
        local = FunctionSurface(lambda y: function(centre + y @ axes.T), OBSERVED[None])
        whitened = local.derivatives(np.zeros((1, 1, d)), np.full((1, 1, d), CURVATURE_STEP))[1][0, 0]
        if not (np.isfinite(whitened).all() and np.linalg.eigvalsh(whitened)[0] > 0):
            raise NotApplicableError("the data leave a parameter unconstrained")
        covariance = axes @ np.linalg.inv(whitened / CURVATURE_STEP**2) @ axes.T
        self._require_room(room, covariance)
        return centre, height, np.linalg.inv(covariance)

    def _require_room(self, room: Array, covariance: Array) -> None:
        if (pressed := np.flatnonzero(room <= MARGIN * np.sqrt(np.diag(covariance)))).size:
            raise NotApplicableError(f"the peak is not clear of the limits of {self.problem.names[pressed[0]]}")
