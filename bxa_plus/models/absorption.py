"""Photoelectric absorption by cold gas."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.models.component import BatchedComponent, Value
from bxa_plus.models.expression import transmission
from bxa_plus.models.measured_cross_sections import curve_name, measured_cross_section
from bxa_plus.models.morrison_mccammon import BREAKS, cross_section
from bxa_plus.models.parameters import column_parameter, redshift_parameter
from bxa_plus.storage.records import frozen_copy, record


class Trapezoids:
    """The mean transmission of rest-frame bins as wabs takes it: by trapezoids that end at each absorption edge."""

    def __init__(self, lo: Array, hi: Array) -> None:
        first, last = np.searchsorted(BREAKS, lo, "right"), np.searchsorted(BREAKS, hi, "left")
        self.sigma_lo, self.sigma_hi = cross_section(lo, first), cross_section(hi, last)
        self.split = np.nonzero(last > first)
        lo, hi, first, last = lo[self.split], hi[self.split], first[self.split], last[self.split]
        self.split_in_batch: tuple[Any, ...] = (..., *self.split)
        pieces = last - first + 1
        self.starts = np.cumsum(pieces) - pieces
        self.owner = np.repeat(np.arange(pieces.size), pieces)
        segment = np.arange(self.owner.size) + (first - self.starts)[self.owner]
        bounds = np.concatenate([[0.0], BREAKS, [np.inf]])
        left, right = np.maximum(lo[self.owner], bounds[segment]), np.minimum(hi[self.owner], bounds[segment + 1])
        self.sigma_left, self.sigma_right = cross_section(left, segment), cross_section(right, segment)
        self.weight = (right - left) / (2 * (hi - lo)[self.owner])

    def __call__(self, column: Value) -> Array:
        mean = transmission(column, self.sigma_lo)
        mean += transmission(column, self.sigma_hi)
        mean *= 0.5
        if self.owner.size:
            if self.sigma_lo.ndim == 2 and np.ndim(column):
                column = np.broadcast_to(column, (len(mean), 1))[self.split[0][self.owner], 0]
            pieces = self.weight * (transmission(column, self.sigma_left) + transmission(column, self.sigma_right))
            mean[self.split_in_batch] = np.add.reduceat(pieces, self.starts, axis=-1)
        return mean


def redshifted_trapezoids(lo: Array, hi: Array, redshift: Value) -> Trapezoids:
    return Trapezoids(lo * (1.0 + redshift), hi * (1.0 + redshift))


@record("wabs-kernel")
class WabsKernel:
    lo: Array
    hi: Array

    @cached_property
    def _at_fixed_redshift(self) -> Callable[[float], Trapezoids]:
        return lru_cache(4)(partial(redshifted_trapezoids, self.lo, self.hi))

    def __call__(self, *values: Value) -> Array:
        column, redshift = values
        if isinstance(redshift, np.ndarray):
            return redshifted_trapezoids(self.lo, self.hi, redshift)(column)
        return self._at_fixed_redshift(redshift)(column)

    def take(self, bins: Array) -> "WabsKernel":
        return WabsKernel(self.lo[bins], self.hi[bins])


def mean_cross_section(curve: str, lo: Array, hi: Array, redshift: Value) -> Array:
    """The mean of the values at the two ends of each bin, as tbabs and phabs take it."""
    stretch = 1.0 + redshift
    return (measured_cross_section(curve, lo * stretch) + measured_cross_section(curve, hi * stretch)) / 2


@record("photoelectric-kernel")
class PhotoelectricKernel:
    curve: str
    lo: Array
    hi: Array

    @cached_property
    def _at_fixed_redshift(self) -> Callable[[float], Array]:
        return lru_cache(4)(partial(mean_cross_section, self.curve, self.lo, self.hi))

    def __call__(self, *values: Value) -> Array:
        column, redshift = values
        if isinstance(redshift, np.ndarray):
            return transmission(column, mean_cross_section(self.curve, self.lo, self.hi, redshift))
        return transmission(column, self._at_fixed_redshift(redshift))

    def take(self, bins: Array) -> "PhotoelectricKernel":
        return PhotoelectricKernel(self.curve, self.lo[bins], self.hi[bins])


class Absorber(BatchedComponent):
    """The fraction of photons that pass a column nH at a redshift."""

    def __init__(self, name: str) -> None:
        self.nH = column_parameter(name)
        self.redshift = redshift_parameter(name)
        super().__init__(name, (self.nH, self.redshift))


class Wabs(Absorber):
    """Absorption after Morrison & McCammon (1983), as XSPEC's wabs and zwabs."""

    def __init__(self, name: str = "wabs") -> None:
        super().__init__(name)

    def kernel(self, lo: Array, hi: Array) -> WabsKernel:
        return WabsKernel(frozen_copy(lo), frozen_copy(hi))


class MeasuredAbsorber(Absorber):
    _settings: dict[str, Any]

    def settings(self) -> dict[str, Any]:
        return self._settings

    def __init__(self, name: str, xspec_model: str, abundances: str) -> None:
        self._curve = curve_name(xspec_model, abundances)
        super().__init__(name)

    def kernel(self, lo: Array, hi: Array) -> PhotoelectricKernel:
        return PhotoelectricKernel(self._curve, frozen_copy(lo), frozen_copy(hi))


class Tbabs(MeasuredAbsorber):
    """Absorption after Wilms, Allen & McCray (2000): XSPEC's tbabs, or with grains=False its ztbabs.

    `abundances` is "wilm", "angr" or "aspl". XSPEC's own setting has no effect.
    """

    def __init__(self, name: str = "tbabs", abundances: str = "wilm", grains: bool = True) -> None:
        self._settings = {"abundances": abundances, "grains": grains}
        super().__init__(name, "tbabs" if grains else "ztbabs", abundances)


class Phabs(MeasuredAbsorber):
    """XSPEC's phabs and zphabs with its default cross-sections, "vern".

    `abundances` is "angr", "aspl" or "wilm". XSPEC's own setting has no effect.
    """

    def __init__(self, name: str = "phabs", abundances: str = "angr") -> None:
        self._settings = {"abundances": abundances}
        super().__init__(name, "phabs", abundances)
