"""The rest-frame energy cells in which photons are counted."""

from itertools import pairwise

import numpy as np

from bxa_plus.agn.coverage import CUTOFF
from bxa_plus.agn.transport.gas import Gas
from bxa_plus.arrays import Array

# Each line fills a cell of this width in ln E: 19 eV at iron Kα, whose two components are 13 eV apart.
LINE_WIDTH = 0.003
# The widest cell in ln E, from each energy in keV up to the next. Compton shoulders and the iron edge need narrow ones.
WIDEST_FROM = {
    0.03: 0.1, 0.1: 0.04, 1.303: 0.03, 5.8: 0.01, 6.09: 0.008, 6.243: 0.004, 6.45: 0.012, 7.111: 0.018,
    8.331: 0.03, 10.0: 0.03, 14.0: 0.05, 100.0: 0.08, 400.0: 0.14,
}  # fmt: skip


def jumps(gas: Gas) -> Array:
    """The energies at which the emerging spectrum is discontinuous, from its lowest to the cutoff."""
    sides = np.outer([line.energy for line in gas.lines], np.exp([-LINE_WIDTH / 2, LINE_WIDTH / 2]))
    return np.union1d([*gas.breaks, CUTOFF], sides)


def cell_edges(gas: Gas, refinement: int = 1) -> Array:
    """Edges that include every jump. With `refinement`, cells are that much narrower, except those of lines."""
    starts, widths = np.array(list(WIDEST_FROM)), np.array(list(WIDEST_FROM.values()))
    fixed = jumps(gas)
    clear_of_jumps = np.abs(np.log(starts[:, None] / fixed)).min(axis=1) > LINE_WIDTH
    fixed = np.union1d(fixed, starts[clear_of_jumps & (starts > fixed[0])])
    edges = [fixed]
    for lo, hi in pairwise(fixed):
        if not any(lo < line.energy < hi for line in gas.lines):
            widest = widths[np.searchsorted(starts, lo, "right") - 1] / refinement
            edges.append(np.geomspace(lo, hi, int(np.ceil(np.log(hi / lo) / widest)) + 1)[1:-1])
    return np.sort(np.concatenate(edges))
