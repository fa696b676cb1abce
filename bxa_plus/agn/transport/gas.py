"""The gases: abundances, cross-sections and fluorescent lines. Cross-sections are in 1e-22 cm² per hydrogen."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import xraydb
from scipy.constants import Avogadro

from bxa_plus.agn.compton import klein_nishina
from bxa_plus.arrays import Array
from bxa_plus.models.morrison_mccammon import BREAKS, cross_section

# Metals from Anders & Ebihara (1982) and from Anders & Grevesse (1989), as XSPEC lists them under "aneb" and "angr".
OBSCURER_ABUNDANCES = {
    "H": 1.0, "He": 0.1, "C": 4.45e-4, "N": 9.12e-5, "O": 7.39e-4, "Ne": 1.38e-4, "Na": 2.10e-6, "Mg": 3.95e-5,
    "Al": 3.12e-6, "Si": 3.68e-5, "S": 1.89e-5, "Cl": 1.93e-7, "Ar": 3.82e-6, "Ca": 2.25e-6, "Cr": 4.93e-7,
    "Fe": 3.31e-5, "Co": 8.27e-8, "Ni": 1.81e-6,
}  # fmt: skip
# The slab stands for a disc, whose hydrogen and helium are ionised: they scatter but do not absorb.
SLAB_ABUNDANCES = {
    "C": 3.63e-4, "N": 1.12e-4, "O": 8.51e-4, "Ne": 1.23e-4, "Na": 2.14e-6, "Mg": 3.80e-5, "Al": 2.95e-6,
    "Si": 3.55e-5, "S": 1.62e-5, "Cl": 3.16e-7, "Ar": 3.63e-6, "Ca": 2.29e-6, "Cr": 4.68e-7, "Fe": 4.68e-5,
    "Co": 8.32e-8, "Ni": 1.78e-6,
}  # fmt: skip
ELECTRONS_PER_HYDROGEN = sum(xraydb.atomic_number(element) * share for element, share in OBSCURER_ABUNDANCES.items())
# In keV: the end of Morrison & McCammon's fit, and the range of Elam's tables.
WABS_END = 10.0
ELAM_START, ELAM_END = 0.1, 800.0
# xraydb warns that the tables are unreliable below this.
ELAM_RELIABLE = 0.501


class Line(NamedTuple):
    element: str
    energy: float
    # Photons in this line for each vacancy in the K shell.
    photons: float


class Gas(NamedTuple):
    # Of the elements that absorb, by number relative to hydrogen.
    abundances: dict[str, float]
    absorption: Callable[[Array], Array]
    # The energy from which `absorption` is known, followed by those at which it jumps.
    breaks: Array
    lines: tuple[Line, ...]


def k_line(element: str, series: str) -> Line:
    """The element's K lines whose names start with `series`, merged into one at their mean energy."""
    members = [line for name, line in xraydb.xray_lines(element, "K").items() if name.startswith(series)]
    share = sum(line.intensity for line in members)
    energy = sum(line.intensity * line.energy for line in members) / share / 1000
    return Line(element, energy, share * xraydb.xray_edge(element, "K").fyield)


def light_element_line(element: str) -> Line:
    """Kα with the whole yield, since Kβ is faint and close to it."""
    return k_line(element, "Ka")._replace(photons=xraydb.xray_edge(element, "K").fyield)


def elam_absorption(abundances: dict[str, float], energy: Array) -> Array:
    total = np.zeros(energy.shape)
    with warnings.catch_warnings():
        # Only the slab uses them there, where it reflects almost nothing.
        warnings.filterwarnings("ignore", "Elam tables can be unreliable")
        for element, share in abundances.items():
            per_gram = xraydb.mu_elam(element, 1000 * np.clip(energy, ELAM_START, ELAM_END), "photo")
            total += share * xraydb.atomic_mass(element) * per_gram
    return total * (1e22 / Avogadro) * np.minimum(1, ELAM_END / energy) ** 2


@cache
def departure_from_inverse_cube() -> tuple[Array, Array]:
    """How σ E³ changes above WABS_END in Elam's tables, where wabs holds it constant."""
    energy = np.geomspace(WABS_END, 4 * ELAM_END, 300)
    scaled = elam_absorption(OBSCURER_ABUNDANCES, energy) * energy**3
    return energy, scaled / scaled[0]


def obscurer_absorption(energy: Array) -> Array:
    return cross_section(energy, np.searchsorted(BREAKS, energy)) * np.interp(energy, *departure_from_inverse_cube())


def scattering(energy: Array) -> Array:
    return ELECTRONS_PER_HYDROGEN * klein_nishina(energy)


def line_yields(gas: Gas, energy: Array) -> Array:
    """Photons emitted in each line for each photon absorbed, with shape (energies, lines)."""
    reliable = np.maximum(energy, ELAM_RELIABLE)
    yields, total = np.zeros((energy.size, len(gas.lines))), elam_absorption(gas.abundances, reliable)
    for i, line in enumerate(gas.lines):
        edge = xraydb.xray_edge(line.element, "K")
        in_k_shell = (1000 * energy > edge.energy) * (1 - 1 / edge.jump_ratio)
        by_element = elam_absorption({line.element: gas.abundances[line.element]}, reliable) / total
        yields[:, i] = line.photons * in_k_shell * by_element
    return yields


IRON_AND_NICKEL_LINES = tuple(k_line(element, series) for element in ("Fe", "Ni") for series in ("Ka", "Kb"))
IRON_K_ALPHA = IRON_AND_NICKEL_LINES[0]
LIGHT_LINES = tuple(map(light_element_line, ("C", "O", "Ne", "Mg", "Si", "S", "Ar", "Ca", "Cr")))
SLAB_EDGES = [xraydb.xray_edge(element, "K").energy / 1000 for element in SLAB_ABUNDANCES]

OBSCURER = Gas(OBSCURER_ABUNDANCES, obscurer_absorption, BREAKS[BREAKS < WABS_END], IRON_AND_NICKEL_LINES + LIGHT_LINES)
SLAB = Gas(
    SLAB_ABUNDANCES,
    partial(elam_absorption, SLAB_ABUNDANCES),
    np.array([ELAM_START, *SLAB_EDGES, xraydb.xray_edge("Fe", "L3").energy / 1000]),
    IRON_AND_NICKEL_LINES,
)
