"""Draw from the prior above a likelihood threshold, with UltraNest's samplers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from ultranest.mlfriends import AffineLayer, MLFriends, ScalingLayer
from ultranest.popstepsampler import PopulationSimpleSliceSampler, generate_differential_direction, slice_limit_to_scale

from bxa_plus.arrays import Array

BOOTSTRAPS = 2
# Half the length of a slice, in units of the distance between two live points.
SLICE_REACH = 1.0
# Keeps points strictly inside the unit cube, as UltraNest requires.
EDGE = 2e-16

LogLikelihood = Callable[[Array], Array]


@contextmanager
def seeded_global_generator(seed: np.random.SeedSequence) -> Iterator[None]:
    """UltraNest draws from NumPy's global generator, which belongs to the user."""
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    theirs = np.random.get_bit_generator()  # type: ignore[attr-defined]
    np.random.set_bit_generator(np.random.PCG64(seed))  # type: ignore[attr-defined]
    try:
        yield
    finally:
        np.random.set_bit_generator(theirs)  # type: ignore[attr-defined]
        np.random.set_state(state)  # noqa: NPY002


def region_around(u: Array) -> Any:
    """The MLFriends region of these points, or None once they have collapsed to the precision of floats."""
    if not (np.ptp(u, axis=0) > 1e-13 * u.max(axis=0) + 1e-100).all():
        return None
    try:
        layer = AffineLayer() if u.shape[1] > 1 else ScalingLayer()
        layer.optimize(u, u)
        region = MLFriends(u, layer)
        region.maxradiussq, region.enlarge = region.compute_enlargement(nbootstraps=BOOTSTRAPS)
        region.create_ellipsoid()
    except (AssertionError, np.linalg.LinAlgError):
        return None
    return region if np.isfinite(region.ellipsoid_axes).all() else None


def from_region(region: Any, n: int) -> Array:
    """About n points that are uniform in the region."""
    found, tried, count = [], 0, 0
    while count < n and tried < 200 * n:
        attempts = int(min((n - count) * 1.2 * (tried + 2) / (count + 1), 20 * n)) + 8
        # The ellipsoid is cheapest until it dwarfs the cube, as it does at first in many dimensions.
        sample = region.sample_from_wrapping_ellipsoid
        if region.vol_prefactor * np.prod(region.ellipsoid_axlens * np.sqrt(region.enlarge)) > 1:
            sample = region.sample_from_boundingbox
        found.append(sample(attempts))
        tried, count = tried + attempts, count + len(found[-1])
    return np.concatenate(found)[:n]


def by_slices(
    region: Any, u: Array, values: Array, threshold: float, n: int, steps: int, log_likelihood: LogLikelihood
) -> tuple[Array, Array]:
    """n points by slice sampling, starting from the live points `u`, which are above the threshold."""
    sampler = PopulationSimpleSliceSampler(
        n, steps, generate_differential_direction, scale=SLICE_REACH, slice_limit=slice_limit_to_scale, max_it=30
    )
    first = sampler.__next__(region, threshold, u, values, np.asarray, log_likelihood)
    points, _, found = zip(first[:3], *sampler.prepared_samples, strict=True)
    return np.clip(points, 1e-300, 1 - EDGE), np.array(found)
