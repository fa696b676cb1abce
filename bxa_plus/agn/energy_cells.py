"""The rest-frame energy cells of a table, and how they cut the bins of a response into pieces."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array


class Pieces(NamedTuple):
    """Intervals of ln E, each within one bin and one cell. The first piece of every bin comes before all the others."""

    start: Array
    width: Array
    cell: Array
    # From the centre of the cell to that of the piece.
    offset: Array
    # The bin of each piece, the bins with further pieces, and where each one's begin among the further pieces.
    owner: Array
    split_bins: Array
    further_starts: Array

    def sum_by_bin(self, flux: Array, bins: int) -> Array:
        """Sum along the first axis. The result reuses the memory of `flux`."""
        if self.split_bins.size:
            flux[self.split_bins] += np.add.reduceat(flux[bins:], self.further_starts, axis=0)
        return flux[:bins]


class EnergyCells:
    """Within a cell a spectrum is a straight line in ln E, whose slope comes from the neighbours not beyond a jump."""

    def __init__(self, edges: Array, jump_above: Array) -> None:
        self.log_edges = np.log(edges)
        self.centres = (self.log_edges[:-1] + self.log_edges[1:]) / 2
        cell = np.arange(self.centres.size)
        self.below, self.above = cell - np.append(False, ~jump_above[:-1]), cell + ~jump_above
        span = self.centres[self.above] - self.centres[self.below]
        self.inverse_span = np.divide(1.0, span, out=np.zeros(span.size), where=span > 0)
        # Steps narrower than any cell, so that a look-up and one comparison replace a search.
        self.step = 0.9 * np.diff(self.log_edges).min()
        steps = np.arange(self.log_edges[0], self.log_edges[-1] + self.step, self.step)
        self.cell_at_step = self.log_edges[1:-1].searchsorted(steps, "right")
        self.tops = np.append(self.log_edges[1:-1], np.inf)

    def find(self, log_energy: Array) -> Array:
        cell = self.cell_at_step[((log_energy - self.log_edges[0]) * (1 / self.step)).astype(np.intp)]
        cell += log_energy >= self.tops[cell]
        return cell

    def clip(self, log_energy: Array) -> Array:
        return np.clip(log_energy, self.log_edges[0], self.log_edges[-1])

    def cut(self, log_lo: Array, log_hi: Array) -> Pieces:
        """The pieces of these bins that lie within the cells."""
        lo, hi = self.clip(log_lo), self.clip(log_hi)
        first = self.find(lo)
        split = np.flatnonzero(hi > self.tops[first])
        counts = self.find(hi[split]) - first[split]
        starts = np.cumsum(counts) - counts
        further_owner = np.repeat(split, counts)
        further_cell = np.arange(further_owner.size) + np.repeat(first[split] + 1 - starts, counts)

        cell = np.concatenate([first, further_cell])
        start = np.concatenate([lo, self.log_edges[further_cell]])
        width = np.minimum(np.concatenate([hi, hi[further_owner]]), self.tops[cell]) - start
        owner = np.concatenate([np.arange(lo.size), further_owner])
        return Pieces(start, width, cell, start + 0.5 * width - self.centres[cell], owner, split, starts)

    def slopes(self, values: Array, first: int = 0) -> Array:
        """For `values` shaped (cells, n), from the cell `first`. Wrong in a cell whose neighbour is cut off."""
        cells = slice(first, first + len(values))
        above, below = (values.take(side[cells] - first, axis=0, mode="clip") for side in (self.above, self.below))
        above -= below
        above *= self.inverse_span[cells, None]
        return above
