"""Energies to try and cells of bins, both as fine as the response needs and no finer."""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration.lines.profiles import Profiles, require_size
from bxa_plus.errors import InputError
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.selection.predictive import bins_of_segments

# The angle between the profiles of neighbouring energies. A line midway loses 2 to 3% of its T.
ANGLE = 0.3
# Within a cell no profile changes by more than this share of its peak, and the cell holds at most this share of counts.
CELL_CHANGE, CELL_SHARE = 0.3, 0.01
# So few cells cost little, so a narrow search gets finer ones.
CHEAP_CELLS = 200
PRIOR_POINTS = 50_000


class Coverage(NamedTuple):
    """The parts of `span` that lie in fitted bins, whose edges are given in the source's frame."""

    span: tuple[float, float]
    lo: Array
    hi: Array

    @classmethod
    def of(cls, likelihood: CountsLikelihood, span: tuple[float, float] | None, redshift: float) -> "Coverage":
        lo, hi = np.hstack([(segment.lo, segment.hi) for segment in likelihood.segments]) * (1 + redshift)
        if any(segment.unit == "channel" for segment in likelihood.segments) or not (hi > lo).any():
            raise InputError("A line search needs the energy range of each bin, which these data lack: load an RMF.")
        order = np.argsort(lo)
        return cls(span or (lo.min(), hi.max()), lo[order], np.maximum.accumulate(hi[order]))

    def within(self, energies: Array) -> Array:
        inside = (energies >= self.lo[0]) & (energies <= self.hi[np.searchsorted(self.lo, energies, side="right") - 1])
        return energies[inside & (energies >= self.span[0]) & (energies <= self.span[1])]

    def prior(self, energies: Array) -> Array:
        """The share of the covered range that lies nearest to each energy."""
        fine = np.append(energies, self.within(np.linspace(*self.span, PRIOR_POINTS)))
        return np.bincount(np.searchsorted((energies[1:] + energies[:-1]) / 2, fine)) / fine.size


def trial_energies(profiles: Profiles, coverage: Coverage, mean: Array) -> tuple[Array, Array]:
    """The energies, and the weak profile at each."""
    centres = np.concatenate([[], *((piece.lo + piece.hi) / 2 for piece in profiles.pieces)])
    energies = coverage.within(np.unique(centres))
    if not energies.size and profiles.pieces:
        energies = coverage.within(np.array([np.mean(coverage.span)]))
    if energies.size:
        spacing = max(profiles.width / 8, profiles.step / 2)
        energies = energies[np.unique(energies // spacing, return_index=True)[1]]
        require_size(energies.size * mean.size)
        weak = profiles.weak(energies)
        energies, weak = energies[seen := weak.sum(axis=1) > 1e-30], weak[seen]
    if not energies.size:
        raise InputError(
            "The source gives no fitted counts at energy= ({:g} to {:g}). The fitted bins cover {:g} to {:g} in the "
            "source's frame: check energy= and redshift=.".format(*coverage.span, coverage.lo[0], coverage.hi[-1])
        )
    directions = weak / np.sqrt(mean)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    angles = np.arccos(np.minimum(np.einsum("ei,ei->e", directions[1:], directions[:-1]), 1))
    chosen = np.union1d(_steps(angles, ANGLE), [energies.size - 1])
    return energies[chosen], weak[chosen]


def cell_starts(likelihood: CountsLikelihood, weak: Array, mean: Array) -> Array:
    if mean.size <= CHEAP_CELLS:
        return np.arange(mean.size)
    contrast = weak / mean
    contrast /= contrast.max(axis=1, keepdims=True)
    change = np.maximum(np.abs(np.diff(contrast, axis=1)).max(axis=0) / CELL_CHANGE, mean[1:] / mean.sum() / CELL_SHARE)
    step = min(1.0, change.sum() / CHEAP_CELLS)
    return np.union1d(_steps(change, step), [bins.start for _, bins in bins_of_segments(likelihood)])


def _steps(distances: Array, step: float) -> Array:
    """The first point, and each one at which the distance travelled passes a multiple of `step`."""
    return np.unique(np.append(0, np.cumsum(distances)) // step, return_index=True)[1]
