"""Smooth interpolation, by B-splines, between spectra that are tabulated on a grid of parameters."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import BSpline

from bxa_plus.arrays import Array
from bxa_plus.models.interpolation import weighted_sum


class SplineAxis:
    def __init__(self, knots: Array) -> None:
        self.knots = knots
        # The first knot is repeated once for each basis function that is not zero at a point.
        self.order = int(np.count_nonzero(knots == knots[0]))
        self.size = knots.size - self.order
        self.basis = BSpline(knots, np.eye(self.size), self.order - 1)

    def local_basis(self, values: Array) -> tuple[Array, Array]:
        """The numbers of the basis functions that are not zero, and their values, both shaped (n, order)."""
        first = self.knots[self.order : self.size].searchsorted(values, "right")
        numbers = first[:, None] + np.arange(self.order)
        return numbers, np.take_along_axis(self.basis(values), numbers, axis=1)


class SplineSpectra:
    """`coefficients` has one dimension for each axis, and the spectrum last."""

    def __init__(self, axes: Sequence[SplineAxis], coefficients: Array) -> None:
        self.axes, self.coefficients = tuple(axes), coefficients

    def fixing(self, values: Sequence[float | None]) -> "SplineSpectra":
        """The same function without the leading axes for which a value is given."""
        axes, coefficients = list(self.axes), self.coefficients
        free = 0
        for value in values:
            if value is None:
                free += 1
            else:
                numbers, weights = axes.pop(free).local_basis(np.array([value]))
                coefficients = np.tensordot(weights[0], coefficients.take(numbers[0], axis=free), (0, free))
        return SplineSpectra(axes, coefficients)

    def selecting(self, entries: Array) -> "SplineSpectra":
        return SplineSpectra(self.axes, self.coefficients.take(entries, axis=-1).astype(float))

    def __call__(self, coordinates: Sequence[Array]) -> Array:
        """From n values on each axis to (spectrum, n)."""
        flat = self.coefficients.reshape(-1, self.coefficients.shape[-1])
        weights = np.ones((1, 1))
        # With two axes, one dense product is faster than picking out the few coefficients that matter.
        if len(self.axes) <= 2:
            for axis, values in zip(self.axes, coordinates, strict=True):
                weights = (weights[:, None] * np.ascontiguousarray(axis.basis(values).T)).reshape(-1, values.size)
            return flat.T @ weights
        rows = np.zeros((1, 1), dtype=np.intp)
        for axis, values in zip(self.axes, coordinates, strict=True):
            numbers, basis = axis.local_basis(values)
            rows = (rows[:, :, None] * axis.size + numbers[:, None]).reshape(values.size, -1)
            weights = (weights[:, :, None] * basis[:, None]).reshape(values.size, -1)
        return np.ascontiguousarray(weighted_sum(flat, rows, weights).T)
