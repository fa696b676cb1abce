"""The cross-sections of XSPEC's tbabs, ztbabs and phabs, as tests/models/measure_cross_sections.py measured them."""

from functools import cache
from importlib.resources import files

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError

ABUNDANCES = ("angr", "aspl", "wilm")


def curve_name(xspec_model: str, abundances: str) -> str:
    if abundances not in ABUNDANCES:
        raise InputError(f"There are no cross-sections for abundances={abundances!r}. Use one of {ABUNDANCES}.")
    return f"{xspec_model}_{abundances}"


@cache
def load_curve(curve: str) -> Array:
    """Two rows: energies in keV, and σ E³, which is close to linear between absorption edges."""
    with (files("bxa_plus.models") / "data" / "cross_sections.npz").open("rb") as file:
        return np.ascontiguousarray(np.load(file)[curve])


def measured_cross_section(curve: str, energy: Array) -> Array:
    """In 1e-22 cm² for each hydrogen atom."""
    nodes, scaled = load_curve(curve)
    energy = np.maximum(energy, nodes[0])
    return np.interp(energy, nodes, scaled) / (energy * energy * energy)
