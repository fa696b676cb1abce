"""Sphere, torus and slab as additive Sherpa models. `norm` is that of XSPEC's zpowerlw for the primary power law."""

from collections.abc import Sequence

from sherpa.models.parameter import Parameter

from bxa_plus.agn.coverage import COVERED, check_band, check_parameter
from bxa_plus.agn.kernel import PARAMETERS, ShippedTableKernel
from bxa_plus.agn.shipped_tables import shipped_table
from bxa_plus.agn.viewing import DEFAULT_OPENING, EDGE_ON, line_of_sight_column
from bxa_plus.arrays import Array
from bxa_plus.models.component import BatchedComponent
from bxa_plus.models.parameters import norm_parameter
from bxa_plus.storage.records import frozen_copy

# The default value and the unit of each parameter, and whether it starts frozen.
DEFAULTS = {
    "nH": (1.0, "10^22 atoms / cm^2", False),
    "PhoIndex": (2.0, "", False),
    "opening": (DEFAULT_OPENING, "deg", True),
    "inclination": (EDGE_ON, "deg", True),
    "redshift": (0.0, "", True),
}


class ShippedTableComponent(BatchedComponent):
    def __init__(self, name: str, table: str) -> None:
        self._table = table
        pars = []
        for parameter in PARAMETERS[table]:
            value, units, frozen = DEFAULTS[parameter]
            pars.append(Parameter(name, parameter, value, *COVERED[parameter], units=units, frozen=frozen))
        pars.append(norm_parameter(name))
        for par in pars:
            setattr(self, par.name, par)
        super().__init__(name, pars)

    def kernel(self, lo: Array, hi: Array) -> ShippedTableKernel:
        return ShippedTableKernel(self._table, shipped_table(self._table).checksum, frozen_copy(lo), frozen_copy(hi))

    def check_coverage(self, lo: Array, hi: Array, ranges: Sequence[tuple[float, float]]) -> None:
        named = dict(zip(PARAMETERS[self._table], ranges[:-1], strict=True))
        for parameter, (lowest, highest) in named.items():
            check_parameter(self._table, parameter, lowest, highest)
        check_band(self._table, hi.max(initial=0.0), named["redshift"][1])


class Sphere(ShippedTableComponent):
    """All that emerges from a power law at the centre of a uniform sphere of cold gas, of radial column nH."""

    def __init__(self, name: str = "sphere") -> None:
        super().__init__(name, "sphere")


class Torus(ShippedTableComponent):
    """The sphere with two polar cones of half-angle `opening` cut out, seen at `inclination` from their axis."""

    line_of_sight_column = staticmethod(line_of_sight_column)

    def __init__(self, name: str = "torus") -> None:
        super().__init__(name, "torus")


class Slab(ShippedTableComponent):
    """The reflection alone from a cold slab seen at 60°, for R = 1, with its iron and nickel lines."""

    def __init__(self, name: str = "slab") -> None:
        super().__init__(name, "slab")
