"""Climb the likelihood within the priors' support, from many starts on many data sets in step."""

import numpy as np
from scipy.special import ndtr

from bxa_plus.arrays import Array
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.protocols import ROUGH, Precision, Surface
from bxa_plus.priors import Gaussian, LogUniform, Prior, Uniform

MAX_ITERATIONS = 200
# A climb ends after a step from which it expected less than this in ln L.
CLOSE_ENOUGH = 1e-3
# Climbs this far below a higher one, even with a generous forecast, are given up.
HOPELESS = 12.0
# Each iteration tries these multiples of the damping, with these step lengths.
DAMPINGS = np.array([1e-3, 1e-3, 0.1, 10])
LENGTHS = np.array([1, 2, 1, 1])
MAX_STEP = 1.5
AT_LIMIT = 1e-9
NORMAL_REACH = 8.0
# A flat prior spans this many units, about as many as a normal one.
FLAT_SPAN = 4.0


class _Axis:
    """A coordinate in which a prior's support is an interval, with ends that a climb can reach."""

    def __init__(self, prior: Prior) -> None:
        self.prior, self.is_flat = prior, isinstance(prior, Uniform | LogUniform)
        self.ends = (0.0, FLAT_SPAN) if self.is_flat else (-NORMAL_REACH, NORMAL_REACH)
        if isinstance(prior, Gaussian):
            self.ends = tuple((np.array(prior.support()) - prior.mean) / prior.sd)

    def parameter(self, x: Array) -> Array:
        if isinstance(self.prior, Gaussian):
            return np.clip(self.prior.mean + self.prior.sd * x, *self.prior.support())
        return self.prior.ppf(x / FLAT_SPAN) if self.is_flat else self.prior.from_normal(x)

    def from_normal(self, z: Array) -> Array:
        if isinstance(self.prior, Gaussian):
            return (self.prior.from_normal(z) - self.prior.mean) / self.prior.sd
        return ndtr(z) * FLAT_SPAN if self.is_flat else np.clip(z, *self.ends)


class Box:
    """The support of a problem's priors."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._axes = problem, [_Axis(prior) for prior in problem.priors]
        self.lo, self.hi = np.array([axis.ends for axis in self._axes]).T
        # The prior of the smooth background is the likelihood of the background spectrum, so it counts.
        self.penalised = (np.arange(len(self._axes)) >= problem.source_size).astype(float)

    def parameters(self, x: Array) -> Array:
        return np.stack([axis.parameter(x[..., i]) for i, axis in enumerate(self._axes)], axis=-1)

    def from_normal(self, z: Array) -> Array:
        return np.stack([axis.from_normal(z[..., i]) for i, axis in enumerate(self._axes)], axis=-1)

    def penalty(self, x: Array) -> Array:
        return (x * x) @ self.penalised / 2

    def height(self, data: Array, x: Array, precision: Precision) -> Array:
        """ln L at points shaped (sets, n, d)."""
        return self.problem.surface(data, precision)(self.parameters(x)) - self.penalty(x)


def ascend(box: Box, data: Array, starts: Array, precision: Precision, known: Array) -> tuple[Array, Array, Array]:
    """Where each climb ended (sets, starts, d), its height, and whether it came to rest.

    `known` is a height that each data set has reached before.
    """
    sets, count, d = starts.shape
    x, height = starts.reshape(-1, d).copy(), box.height(data, starts, precision).ravel()
    damping, active, slow = np.ones(len(x)), np.isfinite(height), np.zeros(len(x), dtype=int)
    for iteration in range(MAX_ITERATIONS):
        if not (at := np.flatnonzero(active)).size:
            break
        surface = box.problem.surface(data[at // count], precision)
        gradient, curvature = _newton_terms(box, surface, x[at], precision)
        trials, forecast = _trials(box, x[at], gradient, curvature, damping[at])
        heights = surface(box.parameters(trials)) - box.penalty(trials)
        best = np.arange(at.size), heights.argmax(axis=1)
        gain = heights[best] - height[at]
        better = gain > 0
        x[at[better]], height[at[better]] = trials[best][better], heights[best][better]
        damping[at] = np.maximum(damping[at] * np.where(better, DAMPINGS[best[1]] ** 0.7, 1e3), 1e-4)
        slow[at] = np.where(gain < CLOSE_ENOUGH / 3, slow[at] + 1, 0)
        top = np.maximum(height.reshape(sets, count).max(axis=1), known)[at // count]
        hopeless = (height[at] + 3 * forecast + HOPELESS < top) & (iteration >= 2)
        active[at] = (forecast > CLOSE_ENOUGH) & (slow[at] < 4) & ~hopeless
    return x.reshape(starts.shape), height.reshape(sets, count), ~active.reshape(sets, count)


@np.errstate(all="ignore")
def _newton_terms(box: Box, surface: Surface, x: Array, precision: Precision) -> tuple[Array, Array]:
    step = 2e-3 if precision == ROUGH or box.problem.is_looped else 1e-4
    centre = np.clip(x, box.lo + step, box.hi - step)
    below, above = box.parameters(centre - step), box.parameters(centre + step)
    gradient, curvature = surface.derivatives((above + below)[:, None] / 2, (above - below)[:, None] / 2)
    gradient, curvature = (np.where(np.abs(part) < 1e150, part, 0)[:, 0] for part in (gradient, curvature))
    curvature /= step**2
    # On a limit the derivatives were taken just inside it.
    gradient = gradient / step - (curvature @ (x - centre)[..., None])[..., 0]
    return gradient - x * box.penalised, curvature + np.diag(box.penalised)


def _trials(box: Box, x: Array, gradient: Array, curvature: Array, damping: Array) -> tuple[Array, Array]:
    """Damped Newton steps in the parameters that no limit holds, and the gain that a full step promises."""
    at_lo, at_hi = x <= box.lo + AT_LIMIT, x >= box.hi - AT_LIMIT
    free = ~(at_lo & (gradient <= 0) | at_hi & (gradient >= 0))
    for _ in range(2):
        values, vectors = np.linalg.eigh(curvature * free[:, :, None] * free[:, None, :])
        values = np.maximum(np.abs(values), 1e-14 * np.abs(values).max(axis=1, keepdims=True) + 1e-9)
        along = (gradient * free)[:, None] @ vectors
        steps = (along / (values[:, None] + (damping[:, None] * DAMPINGS)[..., None])) @ vectors.swapaxes(1, 2)
        blocked = free & (at_lo & (steps[:, 0] < 0) | at_hi & (steps[:, 0] > 0))
        if not blocked.any():
            break
        free &= ~blocked
    steps *= LENGTHS[:, None]
    # A step that would cross a limit stops on it, which keeps its direction. The long one is clipped instead.
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.where(steps > 0, (box.hi - x)[:, None], (x - box.lo)[:, None])
        overshoot = np.where((room > AT_LIMIT) & (LENGTHS == 1)[:, None], np.abs(steps) / room, 0)
    steps /= np.maximum(np.maximum(np.abs(steps) / MAX_STEP, overshoot).max(axis=2, keepdims=True), 1)
    return np.clip(x[:, None] + steps, box.lo, box.hi), (along[:, 0] ** 2 / values).sum(axis=1) / 2
