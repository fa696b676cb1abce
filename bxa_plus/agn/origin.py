"""What an AGN problem remembers of its model."""

from collections.abc import Mapping, Sequence
from typing import Any

from sherpa.astro import ui

from bxa_plus.agn.assembly import Assembly
from bxa_plus.agn.obscurers import BuiltIn
from bxa_plus.agn.parameters import checked
from bxa_plus.agn.table_noise import table_doubts
from bxa_plus.arrays import Array
from bxa_plus.likelihood.protocols import Leaf, Origin
from bxa_plus.models.cosmology import Cosmology
from bxa_plus.models.expression import Constant, Free, Node, columns
from bxa_plus.storage.records import record


@record("agn-origin")
class AgnOrigin:
    """`names` are the free parameters and `parts` the summands of the source. `notes` say how priors were changed."""

    assembly: Assembly
    names: tuple[str, ...]
    fixed: dict[str, float]
    parts: tuple[str, ...]
    notes: tuple[str, ...]
    cosmology: Cosmology
    session: Origin

    @property
    def model(self) -> str:
        return self.assembly.geometry.name

    @property
    def fixed_redshift(self) -> float | None:
        return self.fixed.get("redshift")

    @property
    def source_terms(self) -> Sequence[Any]:
        return self.session.source_terms

    def node(self, name: str) -> Node:
        """A parameter, whether it is free or fixed."""
        return Constant(self.fixed[name]) if name in self.fixed else Free(self.names.index(name))

    def values(self, name: str, theta: Array) -> Array:
        return columns([self.node(name)], theta)[:, 0]

    def apply(self, values: Mapping[str, float]) -> None:
        parameters = self.assembly.parameters({**self.fixed, **values}, self.names)
        for data_id in self.assembly.ids:
            ui.set_source(data_id, self.assembly.assemble(parameters, data_id).source)

    def check_priors(self, priors: Sequence[Any], leaves: Sequence[Leaf]) -> None:
        slots = self.assembly.slots()
        for name, prior in zip(self.names, priors, strict=False):
            checked(slots[name].key, prior, slots[name].limits, self.model)
        self.session.check_priors(priors, leaves)

    def doubts(self, model: Any, theta: Array) -> tuple[str, ...]:
        obscurer = self.assembly.geometry.obscurer
        if not (isinstance(obscurer, BuiltIn) and obscurer.name in ("sphere", "torus")):
            return ()
        return table_doubts(obscurer.name, lambda name: self.values(name, theta), model, self.parts, theta)

    def redshift(self, theta: Array) -> Array:
        return self.values("redshift", theta)

    def flux(self, theta: Array, lo: Array, hi: Array, part: Any, dataset: Any, photons: bool) -> Array:
        return self.session.flux(theta, lo, hi, part, dataset, photons)
