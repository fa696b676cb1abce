"""How far counts lie from a posterior's mean prediction, measured alike for data and replicates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bxa_plus.arrays import Array
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.selection.predictive import FLOOR, Predictive, bins_of_segments

# Each spectrum is judged in up to this many cells of about equal expected counts.
CELLS = 256
# cstat is taken in groups of this many cells, since a misfit can be broad or narrow.
GROUP_SIZES = (32, 4)
TESTS = ("cstat, broad groups", "cstat, narrow groups", "cumulative gap", "worst range")
BATCH = 500


def deviance(counts: Array, means: Array) -> Array:
    return 2 * np.maximum(xlogy(counts, counts / means) - counts + means, 0)


class Cells(NamedTuple):
    """Runs of bins that begin at `starts`. `spectra` holds the first cell of each spectrum, and last their number."""

    starts: Array
    spectra: Array

    @classmethod
    def of(cls, likelihood: CountsLikelihood, mean: Array) -> "Cells":
        starts = []
        for segment, bins in bins_of_segments(likelihood):
            # Half of a cell's size is its share of the bins, so that an excess where little is predicted stands out.
            share = mean[bins] / mean[bins].sum() + 1 / segment.lo.size
            cell = (np.cumsum(share) - share) / 2 * CELLS // 1
            width = segment.hi - segment.lo
            after_gap = (np.abs(np.diff(segment.lo + segment.hi)) > 1.5 * (width[1:] + width[:-1])) & (width[1:] > 0)
            starts.append(bins.start + np.flatnonzero(np.append(True, (np.diff(cell) > 0) | after_gap)))
        return cls(np.concatenate(starts), np.cumsum([0, *map(len, starts)]))

    def of_spectra(self) -> Iterator[tuple[int, int]]:
        return zip(self.spectra[:-1].tolist(), self.spectra[1:].tolist(), strict=True)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)


class Misfit:
    """Four statistics of the counts in cells, each of which is large for a bad fit."""

    def __init__(self, likelihood: CountsLikelihood, predictive: Predictive) -> None:
        self.cells = Cells.of(likelihood, predictive.mean)
        self.observed = self.cells.sums(likelihood.data[: likelihood.model.bins])
        self.predictive = predictive = predictive.joined(self.cells.starts)
        self.mean, spectra = predictive.mean, list(self.cells.of_spectra())
        self._groups = [np.concatenate([np.arange(*ends, size) for ends in spectra]) for size in GROUP_SIZES]
        # Ranges of 1, 2, 4, ... cells, each overlapping the next by three quarters.
        self.ranges = np.array(
            [
                (start, min(start + size, stop))
                for first, stop in spectra
                for size in (2**power for power in range((stop - first).bit_length()))
                for start in range(first, stop - size + max(size // 4, 1), max(size // 4, 1))
            ]
        ).T
        # Each row is one way in which the prediction is uncertain.
        scatter = (predictive.source + predictive.background - self.mean) / np.sqrt(len(predictive.source))
        scatter = np.vstack([scatter, predictive.unfitted.T * predictive.background.mean(axis=0)])
        variance = (self.cumulative(scatter) ** 2).sum(axis=0)
        self.cumulative_sd = np.sqrt(self.cumulative(self.mean) + variance + 1)
        self.range_mean = np.maximum(self.in_ranges(self.mean), FLOOR)
        self._inflation = 1 + (self.in_ranges(scatter) ** 2).sum(axis=0) / self.range_mean

    def cumulative(self, counts: Array) -> Array:
        """Running sums, begun anew for each spectrum."""
        return np.concatenate([np.cumsum(counts[..., a:b], axis=-1) for a, b in self.cells.of_spectra()], axis=-1)

    def in_ranges(self, counts: Array) -> Array:
        total = np.insert(np.cumsum(counts, axis=-1), 0, 0, axis=-1)
        return total[..., self.ranges[1]] - total[..., self.ranges[0]]

    def range_sigmas(self, counts: Array) -> Array:
        """The size of each range's residual, with the model's uncertainty allowed for."""
        return np.sqrt(deviance(self.in_ranges(counts), self.range_mean) / self._inflation)

    def __call__(self, counts: Array) -> Array:
        """A column for each of TESTS."""
        cstat = [
            deviance(np.add.reduceat(counts, starts, axis=1), np.add.reduceat(self.mean, starts)).sum(axis=1)
            for starts in self._groups
        ]
        gap = np.abs(self.cumulative(counts - self.mean) / self.cumulative_sd).max(axis=1)
        return np.column_stack([*cstat, gap, self.range_sigmas(counts).max(axis=1)])

    def of_replicates(self, n: int, rng: np.random.Generator) -> Array:
        sizes = np.diff([*range(0, n, BATCH), n])
        return np.vstack([self(self.predictive.replicates(size, rng)) for size in sizes])


def p_values(observed: Array, replicates: Array) -> tuple[Array, float]:
    """Each test's, and the chance that the smallest of them is as small."""
    both = np.vstack([observed, replicates])
    ordered = np.sort(both, axis=0)
    # Only rounding parts values that are this close.
    below = [np.searchsorted(ranks, column * (1 - 1e-9)) for ranks, column in zip(ordered.T, both.T, strict=True)]
    each = 1 - np.array(below).T / len(both)
    return each[0], float((each.min(axis=1) <= each[0].min()).mean())
