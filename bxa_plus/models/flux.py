"""The flux of a recipe in a band, for many sets of parameters."""

import numpy as np
from sherpa.astro import hc

from bxa_plus.arrays import Array
from bxa_plus.models.expression import Node
from bxa_plus.models.recipe import Gridder
from bxa_plus.storage.records import record

ERG_PER_KEV = 1.602176634e-9
# Beyond the response, bins are this wide in ln E.
EXTENSION_STEP = 0.004
PIECE_CELLS = 2**20
CHECKED_ROWS = 6


@record("energy-grid")
class EnergyGrid:
    """The bins that a source was fitted on. Some Sherpa models depend on their width, so fluxes use them too."""

    edges: Array
    in_wavelength: bool

    def covering(self, lo: float, hi: float) -> Array:
        # The lowest bins of some responses span decades.
        edges = self.edges[np.argmax(self.edges[1:] < 1.05 * self.edges[:-1]) :]
        below = np.arange(np.ceil(np.log(edges[0] / lo) / EXTENSION_STEP), 0, -1)
        above = np.arange(1, np.ceil(np.log(hi / edges[-1]) / EXTENSION_STEP) + 1)
        return np.concatenate(
            [edges[0] * np.exp(-below * EXTENSION_STEP), edges, edges[-1] * np.exp(above * EXTENSION_STEP)]
        )


@np.errstate(all="ignore")
def band_flux(recipe: Node, grid: EnergyGrid, theta: Array, lo: Array, hi: Array, photons: bool) -> Array:
    """erg or photons per cm² and second, between each row's `lo` and `hi` in observed keV."""
    edges = grid.covering(lo.min(), hi.max())
    bins = np.flatnonzero((edges[1:] > lo.min()) & (edges[:-1] < hi.max()))
    left, right = edges[:-1], edges[1:]
    expression = Gridder(theta, theta)(recipe, (hc / right, hc / left) if grid.in_wavelength else (left, right), bins)

    def integral(model: Node, rows: slice) -> Array:
        start, end = (
            np.clip(left[bins], lo[rows, None], hi[rows, None]),
            np.clip(right[bins], lo[rows, None], hi[rows, None]),
        )
        weight = (end - start) / (right - left)[bins] * (1 if photons else ERG_PER_KEV * (start + end) / 2)
        return (model(theta[rows]) * weight).sum(axis=1)

    plain, first = (
        expression.without([leaf for leaf in expression.leaves() if leaf.is_shortcut]),
        slice(-CHECKED_ROWS, None),
    )
    if not np.allclose(integral(expression, first), integral(plain, first), rtol=1e-4, atol=0):
        expression = plain
    step = max(PIECE_CELLS // bins.size, 1)
    return np.concatenate([integral(expression, slice(start, start + step)) for start in range(0, len(theta), step)])
