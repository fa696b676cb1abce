"""Learn a smooth curve with lines, and its uncertainty, from a background spectrum alone.

The logarithm of the rate is a cubic spline in √E whose coefficients follow a random walk, plus Gaussian lines. The
evidence, in the Laplace approximation, sets the size of the walk's steps and decides on each line.
"""

import numpy as np
from scipy import linalg

from bxa_plus.arrays import Array
from bxa_plus.storage.records import record

COEFFICIENTS = 60
CELLS = 512
# A flat spectrum must not talk the curve into being rigid: the walk's spread across the band stays above this.
MIN_WALK = 1.5
LINE_GAIN = 3.0
MAX_LINES = 40
# A CCD's resolution grows as √E, so its lines have nearly one width in √keV. These bracket it.
LINE_WIDTHS = (0.008, 0.014, 0.025, 0.045)
LINE_PRIOR_SD = 1.0
# Jeffreys' half count keeps the level finite when the spectrum is empty.
PRIOR_COUNTS = 0.5


@record("background-spectrum")
class BackgroundSpectrum:
    """The channels behind the fitted bins of one data set. An exposure is time × area × channel width."""

    energy: Array
    counts: Array
    exposure: Array
    source_exposure: Array
    bin_of_channel: Array


def learn_curve(spectrum: BackgroundSpectrum) -> tuple[Array, Array]:
    """The expected background counts in each fitted bin, and a factor F of the covariance F Fᵀ of their logarithm."""
    position = np.sqrt(np.maximum(spectrum.energy, 0))
    start, span = position.min(), max(np.ptp(position), 1e-6)
    position = (position - start) / span

    cell = np.minimum((position * CELLS).astype(int), CELLS - 1)
    exposure = np.bincount(cell, spectrum.exposure)
    used = exposure > 0
    centre = np.bincount(cell, spectrum.exposure * position)[used] / exposure[used]
    counts = np.bincount(cell, spectrum.counts * (spectrum.exposure > 0))[used]
    widths = np.unique(np.maximum(np.array(LINE_WIDTHS) / span, max(1 / CELLS, 1 / centre.size)))
    fit = _CurveFit(centre, counts, exposure[used])
    fit.add_lines(widths)

    design = np.hstack([_spline_basis(position), _line_basis(position, *fit.lines.T)])
    expected = spectrum.source_exposure * np.exp(design @ fit.coefficients)
    first_channels = np.flatnonzero(np.diff(spectrum.bin_of_channel, prepend=-1))
    curve = np.add.reduceat(expected, first_channels)
    design = np.add.reduceat(design * expected[:, None], first_channels) / np.maximum(curve, 1e-300)[:, None]
    return curve, design @ fit.covariance_factor


def _spline_basis(position: Array) -> Array:
    distance = np.abs(position[:, None] * (COEFFICIENTS - 3) + 1 - np.arange(COEFFICIENTS))
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def _line_basis(position: Array, centres: Array, widths: Array) -> Array:
    return np.exp(-0.5 * np.minimum(((position[:, None] - centres) / widths) ** 2, 60))


class _CurveFit:
    def __init__(self, position: Array, counts: Array, exposure: Array) -> None:
        self.position, self.exposure = position, exposure
        self.counts = counts + PRIOR_COUNTS * exposure / exposure.sum()
        self.design = _spline_basis(position)
        self.lines = np.empty((0, 2))
        self.coefficients = np.full(COEFFICIENTS, np.log(self.counts.sum() / exposure.sum()))
        differences = np.diff(np.eye(COEFFICIENTS), axis=0)
        self.roughness = differences.T @ differences
        self.min_step_variance = self.step_variance = MIN_WALK**2 / (COEFFICIENTS - 1)
        self._converge()

    def _converge(self) -> None:
        """Newton's method for the coefficients, with MacKay's update of the step variance beside it."""
        spline = slice(COEFFICIENTS)
        precision = np.eye(self.coefficients.size) / LINE_PRIOR_SD**2
        for _ in range(200):
            precision[spline, spline] = self.roughness / self.step_variance
            self.expected = self.exposure * np.exp(self.design @ self.coefficients)
            gradient = self.design.T @ (self.counts - self.expected) - precision @ self.coefficients
            hessian = self.design.T @ (self.design * self.expected[:, None]) + precision
            self.covariance_factor = linalg.lapack.dtrtri(np.linalg.cholesky(hessian), lower=1)[0].T
            covariance = self.covariance_factor @ self.covariance_factor.T
            step = covariance @ gradient
            self.coefficients = self.coefficients + step / max(1, (self.design @ step).max() / 2)

            determined = COEFFICIENTS - 1 - (covariance[spline, spline] * precision[spline, spline]).sum()
            wanted = (np.diff(self.coefficients[spline]) ** 2).sum() / max(determined, 1)
            previous, self.step_variance = self.step_variance, max(wanted, self.min_step_variance)
            if gradient @ step < 1e-3 and abs(np.log(self.step_variance / previous)) < 0.02:
                return

    def add_lines(self, widths: Array) -> None:
        grids = [np.arange(0, 1 + width / 2, width / 1.5) for width in widths]
        candidates = np.column_stack([np.concatenate(grids), np.repeat(widths, [grid.size for grid in grids])])
        shapes = _line_basis(self.position, *candidates.T)
        squares = shapes * shapes
        while len(self.lines) < MAX_LINES:
            # The gain in ln Z from one more coefficient, with all the others free to adjust.
            score = (self.counts - self.expected) @ shapes
            overlap = (self.design @ self.covariance_factor * self.expected[:, None]).T @ shapes
            information = np.maximum(self.expected @ squares - (overlap * overlap).sum(axis=0), 0)
            gain = np.maximum(score, 0) ** 2 / (information + LINE_PRIOR_SD**-2) / 2
            gain -= np.log1p(information * LINE_PRIOR_SD**2) / 2
            chosen = []
            while gain.max() > LINE_GAIN:
                chosen.append(best := gain.argmax())
                # Neighbours wait for the next round, when this line has taken its share.
                reach = 3 * (candidates[:, 1] + candidates[best, 1]) + 2 / COEFFICIENTS
                gain[np.abs(candidates[:, 0] - candidates[best, 0]) < reach] = 0
            if not chosen:
                return
            self.lines = np.vstack([self.lines, candidates[chosen]])
            self.design = np.hstack([self.design, shapes[:, chosen]])
            self.coefficients = np.append(self.coefficients, np.zeros(len(chosen)))
            self._converge()
