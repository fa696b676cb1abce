"""One transport run for each geometry. Each gives the scattered and fluorescent photons of a primary E^-index.

Columns are in 1e22 cm^-2 and angles in degrees. The noise falls as the square root of `events`.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bxa_plus.agn.compton import THOMSON
from bxa_plus.agn.transport.effort import share_effort
from bxa_plus.agn.transport.geometry import Shape
from bxa_plus.agn.transport.medium import Medium
from bxa_plus.agn.transport.walk import walk
from bxa_plus.arrays import Array

SLAB_INCLINATION = 60.0


def run(
    medium: Medium, shape: Shape, inclinations: ArrayLike, indices: ArrayLike, events: float, rng: Generator
) -> Array:
    """Shape (inclinations + 1, indices, cells). The last row is the mean over all directions."""
    # Few photons cross thick gas, so those that get far are split more often. A torus leaks through its cones.
    splitting = shape.column / 125 if shape.cos_opening == 1 and not shape.slab else min(shape.column / 300, 1.5)
    effort = share_effort(medium, 1.5 + splitting)
    cosines = np.cos(np.radians(np.asarray(inclinations, dtype=float)))
    tally = walk(medium, effort, shape, cosines, np.asarray(indices, dtype=float), int(events), rng)
    return tally.transpose(0, 2, 1)


def sphere(medium: Medium, column: float, indices: ArrayLike, events: float, rng: Generator) -> Array:
    """Shape (indices, cells)."""
    return run(medium, Shape(float(column), 1.0, False), [], indices, events, rng)[-1]


def torus(
    medium: Medium,
    column: float,
    opening: float,
    inclinations: ArrayLike,
    indices: ArrayLike,
    events: float,
    rng: Generator,
) -> Array:
    """Shape (inclinations, indices, cells). A repeated inclination is seen from another azimuth."""
    shape = Shape(float(column), float(np.cos(np.radians(opening))), False)
    return run(medium, shape, inclinations, indices, events, rng)[:-1]


def slab(medium: Medium, indices: ArrayLike, events: float, rng: Generator) -> Array:
    """Shape (indices, cells), for a slab that fills half the sky of the source."""
    # The slab has no bottom, so its column only sets the unit of length.
    return run(medium, Shape(1 / THOMSON, 1.0, True), [SLAB_INCLINATION] * 2, indices, events, rng)[:-1].mean(axis=0)
