"""One model as Sherpa expressions, for each spectrum of a source."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from sherpa.models.parameter import Parameter

from bxa_plus.agn.geometries import Geometry
from bxa_plus.agn.parameters import RANGES, Range
from bxa_plus.agn.wiring import Wiring
from bxa_plus.models.absorption import Wabs
from bxa_plus.storage.records import record


class Slot(NamedTuple):
    """`key` is the plain name of a parameter, which a further spectrum's own copy has too."""

    key: str
    limits: Range


class Assembled(NamedTuple):
    source: Any
    primary: Any
    parts: tuple[str, ...]


@record("agn-assembly")
class Assembly:
    """The first of the spectra `ids` has the plain parameters. The others have their own `untied` ones."""

    geometry: Geometry
    galactic_nh: float
    ids: tuple[int | str, ...]
    untied: tuple[str, ...] = ()

    def suffix(self, data_id: int | str) -> str:
        return "" if data_id == self.ids[0] else f"_{data_id}"

    def names(self, data_id: int | str) -> dict[str, str]:
        """From the plain names to those of the parameters that this spectrum sees."""
        suffix = self.suffix(data_id)
        names = {key: key + suffix * (key in self.untied) for key in self.geometry.ranges()}
        # With a normalisation of its own, a spectrum's constant would be the same parameter twice.
        return names | {"log_constant": f"log_constant{suffix}"} if suffix and "log_norm" not in self.untied else names

    def slots(self) -> dict[str, Slot]:
        ranges = RANGES | self.geometry.ranges()
        return {name: Slot(key, ranges[key]) for data_id in self.ids for key, name in self.names(data_id).items()}

    def parameters(self, values: Mapping[str, float], free: Sequence[str], owner: str = "agn") -> dict[str, Parameter]:
        return {
            name: Parameter(owner, name, values[name], slot.limits.lo, slot.limits.hi, frozen=name not in free)
            for name, slot in self.slots().items()
        }

    def assemble(self, parameters: Mapping[str, Parameter], data_id: int | str) -> Assembled:
        wiring = Wiring({key: parameters[name] for key, name in self.names(data_id).items()}, self.suffix(data_id))
        primary = wiring.power_law("primary")
        parts = self.geometry.parts(wiring, primary)
        galactic = Wabs(f"galactic{wiring.suffix}")
        galactic.nH.set(self.galactic_nh / 1e22, frozen=True)
        source = galactic * reduce(operator.add, parts.values())
        # Sherpa offers no way from an expression to the parameters that its components are linked to.
        vars(source).update(wiring.parameters)
        return Assembled(source, primary, tuple(parts))
