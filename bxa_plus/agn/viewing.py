"""How the torus is seen. Angles are in degrees from its axis."""

import numpy as np
from numpy.typing import ArrayLike

from bxa_plus.arrays import Array

DEFAULT_OPENING, EDGE_ON = 45.0, 90.0


def line_of_sight_column(column: ArrayLike, opening: ArrayLike, inclination: ArrayLike) -> Array:
    """The column between source and observer, in the unit of `column`: all of it, or zero when looking down a cone."""
    return np.where(np.less(inclination, opening), 0.0, column)


def view_of(opening: ArrayLike, inclination: ArrayLike) -> Array:
    """The tables' coordinate for inclination: −1 on the axis, 0 along the wall of the cone, and 1 edge-on.

    It is stretched near the wall and the equator, where the light from a thick torus changes fastest.
    """
    beyond = np.subtract(inclination, opening)
    in_cone = -np.arccos(np.clip(np.divide(inclination, opening), 0, 1))
    in_gas = np.arcsin(np.sqrt(np.clip(beyond / np.subtract(EDGE_ON, opening), 0, 1)))
    return (in_cone + in_gas) * (2 / np.pi)


def inclination_of(opening: float, view: Array) -> Array:
    angle = view * (np.pi / 2)
    return np.where(view < 0, opening * np.cos(angle), opening + (EDGE_ON - opening) * np.sin(angle) ** 2)
