"""Lines at every trial energy and on a ladder of strengths, scored on many spectra by matrix products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration.lines.continuum import Continuum
from bxa_plus.calibration.lines.profiles import Profiles, require_size
from bxa_plus.priors import Prior

# The significance that each rung of the ladder is meant to have.
RUNGS = np.array([0, 0.8, 1.8, 3, 4.3, 5.8, 8, 14, 35, 150])
TEMPLATE_ITERATIONS, FIT_ITERATIONS = 2, 4
# A line that the continuum can imitate is still taken to keep this share of its information.
LEAST_INFORMATION = 0.01
DARKEST = 1e-6


def information(weak: Array, continuum: Continuum) -> Array:
    """The inverse variance of a weak line's equivalent width, with the continuum fitted too."""
    alone, overlap = (weak * weak) @ (1 / continuum.mean), weak @ continuum.design
    return np.maximum(alone - ((overlap @ continuum.covariance) * overlap).sum(axis=1), LEAST_INFORMATION * alone)


@dataclass(frozen=True, eq=False)
class Bank:
    """Arrays begin with (rung, energy).

    A template is the logarithm of a spectrum with a line over the continuum that fits it best, and `shifts` is how far
    the line moves that continuum's coefficients. In `abscissae` the likelihood of the strength is nearly a parabola.
    """

    continuum: Continuum
    equivalent_widths: Array
    abscissae: Array
    templates: Array
    shifts: Array

    @classmethod
    def of(cls, profiles: Profiles, energies: Array, continuum: Continuum) -> "Bank":
        require_size(RUNGS.size * energies.size * continuum.mean.size)
        weak, z = profiles.weak(energies), RUNGS[:, None]
        counts, sd = weak.sum(axis=1), information(weak, continuum) ** -0.5
        widths = z * sd / (1 + z * sd / profiles.widest) if profiles.absorbs else z * sd + z * z / 6 / counts
        lines = np.array([profiles.changes(energies, rung, weak) for rung in widths])
        spectra = np.maximum(continuum.mean + lines, DARKEST * continuum.mean).astype(np.float32)
        shifts, fitted = continuum.fit(spectra.reshape(-1, spectra.shape[2]), TEMPLATE_ITERATIONS)
        templates = np.log(spectra / fitted.reshape(spectra.shape))
        templates[0] = 0
        # The likelihood of a Poisson mean has no third derivative in its cube root.
        abscissae = widths / sd if profiles.absorbs else np.cbrt(1 + widths / (counts * sd * sd))
        return cls(continuum, widths, abscissae, templates, shifts.reshape(*widths.shape, shifts.shape[1]))

    def at(self, energy: int) -> "Bank":
        parts = self.equivalent_widths, self.abscissae, self.templates, self.shifts
        return Bank(self.continuum, *(part[:, energy : energy + 1] for part in parts))

    @cached_property
    def significance(self) -> Array:
        """What each line would reach without noise."""
        t = self.templates.astype(float)
        deviance = 2 * (np.exp(t) * (t - 1) + 1) @ self.continuum.mean
        return np.sqrt(np.maximum(deviance + (self.shifts**2).sum(axis=2), 0))

    @cached_property
    def _matrix(self) -> Array:
        penalty = (self.shifts**2).sum(axis=2, keepdims=True) / 2
        parts = self.templates, self.templates - np.expm1(self.templates), self.shifts, -penalty
        matrix = np.concatenate(parts, axis=2)[1:]
        # Denormal numbers make a product very slow.
        matrix[np.abs(matrix) < 1e-15] = 0
        return matrix.reshape(-1, matrix.shape[2]).T

    def log_ratios(self, data: Array) -> Array:
        """ln of each line's likelihood over the continuum's alone, as (spectra, rung, energy)."""
        coefficients, fitted = self.continuum.fit(data.astype(float), FIT_ITERATIONS)
        rows = np.hstack([data - fitted, fitted, coefficients, np.ones((len(data), 1))], dtype=np.float32)
        ratios = np.zeros((len(data), *self.equivalent_widths.shape), np.float32)
        ratios[:, 1:] = (rows @ self._matrix).reshape(len(data), RUNGS.size - 1, -1)
        return ratios

    def curves(self, ratios: Array) -> Array:
        """T at each energy."""
        return 2 * summit(self.abscissae[None], ratios)[1]


def summit(x: Array, y: Array) -> tuple[Array, Array]:
    """The place and height of the maximum along the second axis, from a parabola through the highest point."""
    middle = y.argmax(axis=1, keepdims=True).clip(1, y.shape[1] - 2)
    x0, x1, x2, y0, y1, y2 = (np.take_along_axis(z, middle + step, axis=1)[:, 0] for z in (x, y) for step in (-1, 0, 1))
    with np.errstate(all="ignore"):
        slope = (y1 - y0) / (x1 - x0)
        bend = ((y2 - y1) / (x2 - x1) - slope) / (x2 - x0)
        place = np.where(bend < 0, np.clip((x0 + x1 - slope / bend) / 2, x0, x2), np.where(y2 > y0, x2, x0))
        return place, np.fmax(y0 + (place - x0) * (slope + bend * (place - x1)), np.maximum(np.maximum(y0, y1), y2))


def prior_weights(prior: Prior, widths: Array) -> Array:
    """Weights that integrate a function over the prior, if it is linear between the ascending rows of `widths`."""
    inner = widths[:-1, ..., None] + np.diff(widths, axis=0)[..., None] * (np.arange(8) + 0.5) / 8
    return np.maximum(np.diff(prior.cdf(inner).mean(axis=-1), axis=0, prepend=0, append=1), 0)
