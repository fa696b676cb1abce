"""Follow ridges that bend away from a peak.

A proposal that runs straight on never draws in the bend, so no weight ever shows that something is missing.
"""

from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.climb import Peaks, climb
from bxa_plus.evidence.modes import laplace_masses
from bxa_plus.evidence.target import Target

# Each axis is probed at these multiples of its standard deviation, and then onwards from the last if the ridge goes on.
DISTANCES = np.array([0.8, 1.6, 2.6, 3.9])
MAX_LEGS = 4
# The share of that deviation for which one probe stands.
PROBE_WIDTH = 0.35
# A probe this far from the peak's Gaussian, in log density, has fallen off a ridge or has found a long tail.
SURPRISE = 2.0
# Parts of a ridge that lie further below the peak hold no evidence.
DEPTH = 9.0
FOLLOWED_PEAKS = 3
MAX_CLIMBS = 48


class _Legs(NamedTuple):
    """Shaped (sets, legs): each starts at a point, and moves `axis` in units of `stride`."""

    start: Peaks
    axis: Array
    stride: Array
    is_open: Array


def ridge_points(target: Target, peaks: Peaks) -> Peaks:
    """The peaks, and points on their ridges that their Gaussians miss."""
    rows, axes = np.arange(len(target))[:, None], max(target.problem.source_size, 1)
    masses, top = laplace_masses(peaks), peaks.height.max(axis=1, keepdims=True)
    worthy = masses > masses.max(axis=1, keepdims=True) - DEPTH / 2
    heaviest = np.argsort(-masses, axis=1)[:, : np.clip(worthy.sum(axis=1).max(), 1, FOLLOWED_PEAKS)]
    followed = rows, np.repeat(heaviest, 2 * axes, axis=1)
    number = np.broadcast_to(np.arange(followed[1].shape[1]), followed[1].shape)
    axis, sign = number // 2 % axes, number % 2 * 2 - 1
    stride = sign * np.linalg.norm(peaks.factors[(*followed, axis)], axis=2)
    legs = _Legs(Peaks(*(field[followed] for field in peaks)), axis, stride, worthy[followed])
    for leg in range(MAX_LEGS):
        if not legs.is_open.any():
            break
        found, legs = _walk(target, legs, top, is_first=not leg)
        peaks = peaks.joined(found)
    return peaks


@np.errstate(invalid="ignore")
def _walk(target: Target, legs: _Legs, top: Array, is_first: bool) -> tuple[Peaks, _Legs]:
    """Probe along each leg's tangent, and climb back to the ridge with its axis pinned."""
    (z, start_height, factors), rows, d = legs.start, np.arange(len(target))[:, None], target.dimension
    own = np.take_along_axis(factors, legs.axis[..., None, None], axis=2)
    tangent = (factors @ own.swapaxes(2, 3))[..., 0] / (own * own).sum(axis=3)
    probes = (z[:, :, None] + DISTANCES[:, None] * (legs.stride[..., None] * tangent)[:, :, None]).reshape(
        len(z), -1, d
    )
    height = target.log_density(probes)
    leg, step = np.divmod(np.arange(probes.shape[1]), DISTANCES.size)
    expected = start_height[:, leg] - (DISTANCES[step] ** 2 / 2 if is_first else 2 * DEPTH)
    # The last probe is always climbed, since falling off a long tail can look just like a Gaussian.
    is_last = step == DISTANCES.size - 1
    off = legs.is_open[:, leg] & (is_last | ~(np.abs(height - expected) < SURPRISE * is_first))
    order = np.argsort(np.where(off, np.where(is_last, -1, step), np.inf), axis=1, kind="stable")
    chosen = rows, order[:, : np.clip(off.sum(axis=1).max(), 1, MAX_CLIMBS)]
    axis, stride = (field[rows, leg[chosen[1]]] for field in (legs.axis, legs.stride))
    pinned = np.where(axis[..., None] == np.arange(d), PROBE_WIDTH * np.abs(stride)[..., None], np.inf)
    found = climb(target, probes[chosen], pinned=pinned, wanted=off[chosen])
    useful = (
        off[chosen] & (found.height > top - DEPTH) & (found.height > np.minimum(height, expected)[chosen] + SURPRISE)
    )
    goes_on = off[chosen] & is_last[chosen[1]] & (found.height > top - DEPTH * 2 / 3)
    return found._replace(height=np.where(useful, found.height, -np.inf)), _Legs(found, axis, 1.4 * stride, goes_on)
