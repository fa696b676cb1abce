"""What an AGN problem remembers of its model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sherpa.astro import ui

from bxa_plus.agn.geometries import source_model
from bxa_plus.arrays import Array
from bxa_plus.likelihood.protocols import Origin
from bxa_plus.models.cosmology import Cosmology
from bxa_plus.storage.records import record


@record("agn-origin")
class AgnOrigin:
    """`fixed_redshift` is None if the redshift is one of the parameters `names`."""

    model: str
    names: tuple[str, ...]
    fixed_redshift: float | None
    galactic_nh: float
    ids: tuple[int | str, ...]
    cosmology: Cosmology
    session: Origin

    def apply(self, values: Mapping[str, float]) -> None:
        source, free = source_model(self.model, self.fixed_redshift, self.galactic_nh)
        for name, parameter in free.items():
            parameter.val = values[name]
        for data_id in self.ids:
            ui.set_source(data_id, source)

    def redshift(self, theta: Array) -> Array:
        if self.fixed_redshift is None:
            return theta[:, self.names.index("redshift")]
        return np.full(len(theta), self.fixed_redshift)

    def flux(self, theta: Array, lo: Array, hi: Array, part: Any, dataset: Any, photons: bool) -> Array:
        return self.session.flux(theta, lo, hi, part, dataset, photons)
