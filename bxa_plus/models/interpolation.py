"""Multilinear interpolation between spectra that are tabulated on a grid of parameters."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.models.component import Value
from bxa_plus.storage.records import record

# Tables hold single-precision numbers, so a value this close to their range counts as inside it.
ROUNDING = 1e-6
# Below this many numbers, copying the corner spectra costs less than setting up a sparse matrix.
SMALL_GATHER = 40_000


@record("table-axis")
class Axis:
    """The ascending values of one parameter at which spectra are tabulated."""

    name: str
    nodes: Array
    logarithmic: bool = False

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """The width of each cell, and its width in the logarithm if it is interpolated in that, else zero."""
        left, step = self.nodes[:-1], np.diff(self.nodes)
        # Some logarithmic axes start at zero. Only a linear rule can join that node to the next.
        relative = np.divide(step, left, out=np.zeros(step.size), where=self.logarithmic & (left > 0))
        return step, np.log1p(relative)

    def check_range(self, table: str, lowest: float, highest: float) -> None:
        first, last = float(self.nodes[0]), float(self.nodes[-1])
        if not (lowest >= first - ROUNDING * abs(first) and highest <= last + ROUNDING * abs(last)):
            asked = f"{lowest:.7g}" if lowest == highest else f"{lowest:.7g} to {highest:.7g}"
            raise InputError(
                f"The table {table} covers {self.name} from {first:.7g} to {last:.7g}, but is needed at {asked}. "
                f"Keep the value or the prior of {self.name} within that range."
            )

    def locate(self, values: Array) -> tuple[Array, Array]:
        """The cell of each value, and the weight of that cell's upper node."""
        step, log_step = self._steps
        cell = self.nodes[1:-1].searchsorted(values, "right")
        left = self.nodes[cell]
        offset = np.maximum(values - left, 0.0)
        fraction = offset / step[cell]
        if self.logarithmic:
            logarithmic = left > 0
            np.divide(offset, left, out=offset, where=logarithmic)
            np.divide(np.log1p(offset), log_step[cell], out=fraction, where=logarithmic)
        return cell, np.minimum(fraction, 1.0, out=fraction)


@record("table-grid")
class Grid:
    """The axes of a table, whose spectra are numbered with the last axis varying fastest. `name` is for messages."""

    name: str
    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.nodes.size for axis in self.axes)

    def check_ranges(self, ranges: Sequence[tuple[float, float]]) -> None:
        for axis, (lowest, highest) in zip(self.axes, ranges, strict=True):
            axis.check_range(self.name, lowest, highest)

    def corners(self, values: Sequence[Value]) -> tuple[Array, Array]:
        """The numbers of the spectra around each point, and their weights, both shaped (n, corners).

        A point outside the grid is refused.
        """
        first, offsets, weights = np.zeros(1, dtype=np.intp), [0], np.ones((1, 1))
        stride = math.prod(self.shape)
        for axis, value in zip(self.axes, values, strict=True):
            points = np.asarray(value, dtype=float).ravel()
            axis.check_range(self.name, points.min(), points.max())
            stride //= axis.nodes.size
            if axis.nodes.size > 1:
                cell, upper = axis.locate(points)
                first = first + stride * cell
                offsets += [offset + stride for offset in offsets]
                weights = np.concatenate([weights * (1.0 - upper), weights * upper])
        return first[:, None] + offsets, weights.T

    def interpolate(self, spectra: Array, values: Sequence[Value]) -> Array:
        """From float64 spectra shaped (grid points, bins) to (n, bins)."""
        return weighted_sum(spectra, *self.corners(values))


def weighted_sum(spectra: Array, rows: Array, weights: Array) -> Array:
    """For each i, the sum over j of weights[i, j] × spectra[rows[i, j]]."""
    if rows.size * spectra.shape[1] < SMALL_GATHER:
        return (weights[:, None, :] @ spectra[rows])[:, 0]
    starts = np.arange(0, rows.size + 1, rows.shape[1])
    return csr_array((weights.ravel(), rows.ravel(), starts), shape=(len(rows), len(spectra))) @ spectra
