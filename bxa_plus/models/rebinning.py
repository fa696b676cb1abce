"""Flux-conserving rebinning from a table's energy bins to any others."""

import numpy as np

from bxa_plus.arrays import Array


class Rebinning:
    """Shares the content of each bin between `edges` among the bins from `lo` to `hi`, in proportion to overlap.

    `lo` and `hi` are in the table's frame, so multiply observed energies by 1 + z. They have the shape (bins,), or
    (n, bins) when each row has its own redshift, and need not touch. Nothing comes from beyond `edges`.
    """

    def __init__(self, edges: Array, lo: Array, hi: Array) -> None:
        lo, hi = np.clip(lo, edges[0], edges[-1]), np.clip(hi, edges[0], edges[-1])
        self.first = edges[1:-1].searchsorted(lo, "right")
        self.last = np.maximum(edges[1:-1].searchsorted(hi, "left"), self.first)
        widths = np.diff(edges)
        first_end = edges[1:][self.first]
        self.first_share = (np.minimum(hi, first_end) - lo) / widths[self.first]
        self.last_share = np.maximum(hi - np.maximum(edges[self.last], first_end), 0.0) / widths[self.last]
        self.whole_bins = np.maximum(self.last - self.first - 1, 0)

    def __call__(self, spectra: Array) -> Array:
        """From (n or 1, table bins) to (n, bins)."""
        flat = spectra.ravel()
        row_starts = np.arange(0, flat.size, spectra.shape[1])[:, None]
        first, last = self.first + row_starts, self.last + row_starts
        rebinned = flat[first] * self.first_share
        rebinned += flat[last] * self.last_share
        if self.whole_bins.any():
            # Differences of a cumulative sum would lose the faint tail of a steep spectrum.
            wide = np.broadcast_to(self.whole_bins > 0, rebinned.shape)
            limits = np.column_stack([first[wide] + 1, last[wide]]).ravel()
            rebinned[wide] += np.add.reduceat(flat, limits, dtype=float)[::2]
        return rebinned

    def mean(self, spectra: Array) -> Array:
        """For factors in place of fluxes. As in XSPEC, each table bin counts by the share of it that is overlapped."""
        shares = self.first_share + self.whole_bins + self.last_share
        return self(spectra) / np.where(shares > 0, shares, 1.0)
