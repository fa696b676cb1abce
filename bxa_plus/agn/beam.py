"""The primary and its loss by scattering, for published tables that have a cutoff or lack the transmitted beam."""

from functools import cached_property

import numpy as np
from sherpa.models.parameter import Parameter

from bxa_plus.agn.compton import klein_nishina
from bxa_plus.arrays import Array
from bxa_plus.models.absorption import Absorber
from bxa_plus.models.component import BatchedComponent, Value
from bxa_plus.models.continuum import PowerLawKernel
from bxa_plus.models.expression import transmission
from bxa_plus.models.parameters import norm_parameter, redshift_parameter
from bxa_plus.storage.records import frozen_copy, record

# For each hydrogen atom, as in XSPEC's cabs.
ELECTRONS = 1.21


@record("cutoff-power-law-kernel")
class CutoffPowerLawKernel:
    lo: Array
    hi: Array

    @cached_property
    def _power_law(self) -> PowerLawKernel:
        return PowerLawKernel(self.lo, self.hi)

    def __call__(self, *values: Value) -> Array:
        index, cutoff, redshift, norm = values
        return self._power_law(index, redshift, norm) * np.exp(-(1 + redshift) / cutoff * (self.lo + self.hi) / 2)

    def take(self, bins: Array) -> "CutoffPowerLawKernel":
        return CutoffPowerLawKernel(self.lo[bins], self.hi[bins])


class CutoffPowerLaw(BatchedComponent):
    """`ZPowerLaw` times exp(−E (1 + z) / Ecut)."""

    def __init__(self, name: str = "cutoffpowerlaw") -> None:
        self.PhoIndex = Parameter(name, "PhoIndex", 1.0, -3.0, 10.0)
        self.Ecut = Parameter(name, "Ecut", 300.0, 0.01, units="keV", frozen=True)
        self.redshift = redshift_parameter(name)
        self.norm = norm_parameter(name)
        super().__init__(name, (self.PhoIndex, self.Ecut, self.redshift, self.norm))

    def kernel(self, lo: Array, hi: Array) -> CutoffPowerLawKernel:
        return CutoffPowerLawKernel(frozen_copy(lo), frozen_copy(hi))


@record("compton-loss-kernel")
class ComptonLossKernel:
    lo: Array
    hi: Array

    def __call__(self, *values: Value) -> Array:
        column, redshift = values
        return transmission(column, ELECTRONS * klein_nishina((self.lo + self.hi) / 2 * (1 + redshift)))

    def take(self, bins: Array) -> "ComptonLossKernel":
        return ComptonLossKernel(self.lo[bins], self.hi[bins])


class ComptonLoss(Absorber):
    """The fraction of photons that a column nH does not scatter: XSPEC's cabs, at a redshift."""

    def __init__(self, name: str = "comptonloss") -> None:
        super().__init__(name)

    def kernel(self, lo: Array, hi: Array) -> ComptonLossKernel:
        return ComptonLossKernel(frozen_copy(lo), frozen_copy(hi))
