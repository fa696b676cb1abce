"""Redshifted continua, in photons / cm² / s in each bin."""

from functools import cached_property

import numpy as np
from scipy.special import exprel
from sherpa.models.parameter import Parameter

from bxa_plus.arrays import Array
from bxa_plus.models.component import BatchedComponent, Value
from bxa_plus.models.parameters import norm_parameter, redshift_parameter
from bxa_plus.storage.records import frozen_copy, record

# sinh(x/2) / (x/2) as a series in x², which is good to 3e-14 up to SERIES_LIMIT.
SERIES_COEFFICIENTS = np.array([1, 1 / 24, 1 / 1920, 1 / 322560])
SERIES_LIMIT = 0.2
# Stands in for an edge at zero, which has no logarithm.
LOWEST_ENERGY = 1e-120

# Photons / cm² / s / keV³ at 10 kpc from 1e39 erg/s, rounded as in XSPEC.
BLACK_BODY_CONSTANT = 8.0525


class PowerLawIntegral:
    """`integrated_power_law` for many calls on the same bins."""

    def __init__(self, lo: Array, hi: Array) -> None:
        lo = np.maximum(lo, LOWEST_ENERGY)
        self.log_hi = np.log(hi)
        self.log_width = np.log1p((hi - lo) / lo)
        self.log_centre = self.log_hi - self.log_width / 2
        self.widest = self.log_width.max(initial=0.0)
        self.series = SERIES_COEFFICIENTS[:, None] * np.vander(self.log_width**2, 4, increasing=True).T * self.log_width

    def __call__(self, index: Value, scale: Value = 1.0) -> Array:
        """The integrals times `scale`, which costs nothing here."""
        slope = 1.0 - np.asarray(index)
        # One exponential for each bin, and no difference of powers to lose digits near index 1.
        centre = slope * self.log_centre
        integral = (scale * np.vander((slope * slope).ravel(), 4, increasing=True)) @ self.series
        integral *= np.exp(centre, out=centre)
        steepest = np.fmax.reduce(np.abs(slope), axis=None, initial=0.0)
        if steepest * self.widest > SERIES_LIMIT:
            wide = np.flatnonzero(steepest * self.log_width > SERIES_LIMIT)
            width = self.log_width[wide]
            integral[:, wide] = scale * np.exp(slope * self.log_hi[wide]) * width * exprel(-slope * width)
        return integral if slope.ndim or np.ndim(scale) else integral[0]


def integrated_power_law(index: Value, lo: Array, hi: Array) -> Array:
    """The integral of E^-index over each bin: shape (bins,) for a float, and (n, bins) for an (n, 1) column."""
    return PowerLawIntegral(lo, hi)(index)


@record("power-law-kernel")
class PowerLawKernel:
    lo: Array
    hi: Array

    @cached_property
    def _integral(self) -> PowerLawIntegral:
        return PowerLawIntegral(self.lo, self.hi)

    def __call__(self, *values: Value) -> Array:
        index, redshift, norm = values
        return self._integral(index, norm * (1.0 + redshift) ** -index)

    def take(self, bins: Array) -> "PowerLawKernel":
        return PowerLawKernel(self.lo[bins], self.hi[bins])


class ZPowerLaw(BatchedComponent):
    """norm [E (1 + z)]^-PhoIndex, integrated over each bin, as XSPEC's zpowerlw."""

    def __init__(self, name: str = "zpowerlaw") -> None:
        self.PhoIndex = Parameter(name, "PhoIndex", 1.0, -3.0, 10.0)
        self.redshift = redshift_parameter(name)
        self.norm = norm_parameter(name)
        super().__init__(name, (self.PhoIndex, self.redshift, self.norm))

    def kernel(self, lo: Array, hi: Array) -> PowerLawKernel:
        return PowerLawKernel(frozen_copy(lo), frozen_copy(hi))


@record("black-body-kernel")
class BlackBodyKernel:
    lo: Array
    hi: Array

    def __call__(self, *values: Value) -> Array:
        temperature, redshift, norm = values
        inverse_temperature = (1.0 + redshift) / temperature
        # XSPEC applies the trapezoid rule to each bin.
        mean = planck(self.lo * inverse_temperature) + planck(self.hi * inverse_temperature)
        mean *= self.hi - self.lo
        return mean * (norm * BLACK_BODY_CONSTANT / (2 * temperature**2))

    def take(self, bins: Array) -> "BlackBodyKernel":
        return BlackBodyKernel(self.lo[bins], self.hi[bins])


def planck(x: Array) -> Array:
    """x² / (e^x − 1), without overflow in the Wien tail or 0/0 at the origin."""
    x = np.clip(x, LOWEST_ENERGY, 600.0)
    return x * x / np.expm1(x)


class ZBlackBody(BatchedComponent):
    """A redshifted black body of rest-frame temperature kT, as XSPEC's zbbody."""

    def __init__(self, name: str = "zblackbody") -> None:
        self.kT = Parameter(name, "kT", 3.0, 1e-4, 200.0, 1e-4, 200.0, units="keV")
        self.redshift = redshift_parameter(name)
        self.norm = norm_parameter(name)
        super().__init__(name, (self.kT, self.redshift, self.norm))

    def kernel(self, lo: Array, hi: Array) -> BlackBodyKernel:
        return BlackBodyKernel(frozen_copy(lo), frozen_copy(hi))
