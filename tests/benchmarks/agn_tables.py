"""The shipped tables against fresh transport runs between their grid points, through a real response.

    BXA_PLUS_TEST_DATA=<folder> python tests/benchmarks/agn_tables.py

The fresh run is taken as the truth and scaled to 3,000 counts. Nothing is refitted, not even the norm. `loss` is how
much lower ln L is under the table, averaged over Poisson spectra, once the fresh run's own noise is taken off. For one
spectrum the difference scatters about that by √(2 loss). The target is a loss below 0.1.
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sherpa.astro.io import read_arf, read_rmf

from bxa_plus.agn.components import Slab, Sphere, Torus
from bxa_plus.agn.transport import runs
from bxa_plus.agn.transport.cells import cell_edges
from bxa_plus.agn.transport.gas import OBSCURER, SLAB, scattering
from bxa_plus.agn.transport.medium import medium
from bxa_plus.models.continuum import integrated_power_law
from bxa_plus.models.rebinning import Rebinning

COUNTS, TARGET = 3000, 0.1
BATCHES = 8
INDICES = np.array([1.15, 1.8, 2.4])
REDSHIFTS = (0.0, 0.605, 3.0)
# Fresh runs count photons in cells this much narrower than the tables', so that the cells are tested too.
REFINEMENT = 6
SLAB_EVENTS = 30
# Log column and millions of events.
SPHERES = [(21.5, 2), (22.85, 2), (23.7, 10), (24.3, 40), (24.9, 120), (25.5, 150)]
# Log column, opening, inclinations, and millions of events.
TORI = [
    (22.5, 45, [90], 1),
    (23.5, 45, [90], 3),
    (24.1, 45, [90], 10),
    (24.5, 45, [90], 30),
    (25.1, 45, [90], 70),
    (25.7, 45, [90], 70),
    (23.3, 38, [20, 43, 71], 2),
    (24.3, 52, [31, 58, 79], 20),
    (24.9, 29, [25, 36, 66], 45),
    (25.5, 61, [15, 65, 83], 45),
]


class Chandra:
    def __init__(self, folder):
        self.arf, self.rmf = read_arf(str(folder / "cdfs4Ms_179.arf")), read_rmf(str(folder / "cdfs4Ms_179.rmf"))
        self.lo, self.hi = self.arf.energ_lo.astype(float), self.arf.energ_hi.astype(float)
        self.channels = (self.rmf.e_max > 0.5) & (self.rmf.e_min < 8)

    def fold(self, flux):
        return self.rmf.apply_rmf(flux * self.arf.specresp)[self.channels]


def beam(column, index, lo, hi):
    """By brute force, on 32 slices of each rest-frame bin."""
    edges = np.linspace(lo, hi, 33)
    lo, hi = edges[:-1].ravel(), edges[1:].ravel()
    depth = column * (OBSCURER.absorption((lo + hi) / 2) + scattering((lo + hi) / 2))
    return (integrated_power_law(index, lo, hi) * np.exp(-depth)).reshape(32, -1).sum(axis=0)


def loss(fresh, tabulated):
    """The loss, the part of the raw difference that is the fresh run's noise, and the standard error of the loss."""

    def estimate(batches):
        truth = batches.mean(axis=0)
        scale = COUNTS / truth.sum()
        raw = scale * np.sum(truth * np.log(truth / tabulated) - truth + tabulated)
        noise = scale * np.sum(batches.var(axis=0, ddof=1) / truth) / (2 * len(batches))
        return raw - noise, noise

    jackknife = [estimate(np.delete(fresh, i, axis=0))[0] for i in range(len(fresh))]
    return *estimate(fresh), np.std(jackknife) * np.sqrt(len(fresh) - 1)


def losses(response, component, values, edges, batches, column):
    """For each redshift, the worst over the indices. `column` is that of the line of sight, or None without a beam."""
    worst = []
    for redshift in REDSHIFTS:
        lo, hi = response.lo * (1 + redshift), response.hi * (1 + redshift)
        by_index = []
        for i, index in enumerate(INDICES):
            flux = Rebinning(edges, lo, hi)(batches[:, i]) + (0 if column is None else beam(column, index, lo, hi))
            fresh = np.array([response.fold(batch / (1 + redshift)) for batch in flux])
            named = values | {"PhoIndex": index, "redshift": redshift, "norm": 1.0}
            tabulated = component.calc([named[par.name] for par in component.pars], response.lo, response.hi)
            by_index.append(loss(fresh, response.fold(tabulated)))
        worst.append(max(by_index))
    return worst


def fresh_runs(rng):
    """Each case as its label, followed by the arguments of `losses`."""

    def in_batches(run, millions):
        return np.array([run(INDICES, 1e6 * millions / BATCHES, child) for child in rng.spawn(BATCHES)])

    slab = medium(SLAB, cell_edges(SLAB, REFINEMENT))
    yield "slab", Slab(), {}, slab.edges, in_batches(partial(runs.slab, slab), SLAB_EVENTS), None
    cold = medium(OBSCURER, cell_edges(OBSCURER, REFINEMENT))
    for log_column, opening, inclinations, millions in TORI:
        column = 10 ** (log_column - 22)
        batches = in_batches(partial(runs.torus, cold, column, opening, np.repeat(inclinations, 3)), millions)
        for inclination, azimuths in zip(inclinations, np.split(batches, len(inclinations), axis=1), strict=True):
            values = {"nH": column, "opening": opening, "inclination": inclination}
            label = f"torus {log_column} {opening}° {inclination}°"
            yield label, Torus(), values, cold.edges, azimuths.mean(axis=1), column * (inclination > opening)
    for log_column, millions in SPHERES:
        column = 10 ** (log_column - 22)
        batches = in_batches(partial(runs.sphere, cold, column), millions)
        yield f"sphere {log_column}", Sphere(), {"nH": column}, cold.edges, batches, column


def report(cases):
    response = Chandra(Path(os.environ["BXA_PLUS_TEST_DATA"]) / "chandra-cdfs-179")
    print(f"{'loss ± error (noise)':22}", *(f"z = {redshift:<21}" for redshift in REDSHIFTS))
    missed = []
    for label, *case in cases:
        worst = losses(response, *case)
        print(f"{label:22}", *(f"{value:6.3f} ± {error:.3f} ({noise:.3f})   " for value, noise, error in worst))
        if not all(value < TARGET for value, _, _ in worst):
            missed.append(label)
    return missed


if __name__ == "__main__":
    missed = report(fresh_runs(np.random.default_rng(2027)))
    sys.exit(f"Above {TARGET}: {', '.join(missed)}" if missed else 0)
