"""Remakes bxa_plus/models/data/cross_sections.npz by measuring XSPEC's absorbers.

Run `python -m tests.models.measure_cross_sections` at the top of the repository.
"""

from pathlib import Path

import numpy as np
from sherpa.astro import xspec

from bxa_plus.models.measured_cross_sections import ABUNDANCES, curve_name

TARGET = Path(__file__).parents[2] / "bxa_plus" / "models" / "data" / "cross_sections.npz"
MODELS = {"tbabs": xspec.XSTBabs, "ztbabs": xspec.XSzTBabs, "phabs": xspec.XSzphabs}
TOLERANCE = 5e-5
# Edges are located this closely because the grids of real responses have points right on some of them.
FINEST_STEP = 1e-9


def measure(model, energy):
    """σ E³ at ascending energies, in 1e-22 cm² keV³."""
    # XSPEC averages σ over the two ends of a bin, so a very narrow bin gives a point value.
    edges = np.column_stack([energy, energy * (1 + 1e-12)]).ravel()
    sigma = np.zeros(energy.size)
    # Transmissions come in single precision: each energy takes the largest column that does not make it opaque.
    for column in np.logspace(-6, 6, 13):
        passed = model.calc([column, 0][: len(model.pars)], edges[:-1], edges[1:])[::2].astype(float)
        usable = passed > 1e-10
        sigma[usable] = -np.log(passed[usable]) / column
    return np.abs(sigma) * energy**3


def misfit(approximation, value):
    return np.abs(approximation - value) / np.maximum(value, 1e-2)


def refine(model):
    """Bisect until straight lines join the points."""
    energy = np.geomspace(0.01, 1000, 100_000)
    value = measure(model, energy)
    unsettled = np.arange(energy.size - 1)
    while unsettled.size:
        middle = (energy[unsettled] + energy[unsettled + 1]) / 2
        measured = measure(model, middle)
        bad = misfit(np.interp(middle, energy, value), measured) > TOLERANCE
        bad &= middle / energy[unsettled] - 1 > FINEST_STEP
        energy, value = np.insert(energy, unsettled + 1, middle), np.insert(value, unsettled + 1, measured)
        inserted = np.searchsorted(energy, middle[bad])
        unsettled = np.union1d(inserted - 1, inserted)
    return energy, value


def thin(energy, value):
    """Keep only the points that linear interpolation needs."""
    kept, spans = {0, energy.size - 1}, [(0, energy.size - 1)]
    while spans:
        first, last = spans.pop()
        inside, ends = slice(first, last + 1), [first, last]
        error = misfit(np.interp(energy[inside], energy[ends], value[ends]), value[inside])
        if error.max() > TOLERANCE:
            worst = first + error.argmax()
            kept.add(worst)
            spans += [(first, worst), (worst, last)]
    return np.array([energy, value])[:, sorted(kept)]


if __name__ == "__main__":
    xspec.set_xsxsect("vern")
    curves = {}
    for abundances in ABUNDANCES:
        xspec.set_xsabund(abundances)
        for name, model_class in MODELS.items():
            model = model_class()
            model.cache = 0
            curves[curve_name(name, abundances)] = thin(*refine(model))
    np.savez_compressed(TARGET, **curves)
    print(f"Wrote {TARGET} from XSPEC {xspec.get_xsversion()}")
