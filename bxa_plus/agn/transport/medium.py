"""The gas as look-up arrays for the compiled random walk."""

from typing import NamedTuple

import numpy as np

from bxa_plus.agn.transport.gas import IRON_K_ALPHA, Gas, line_yields, scattering
from bxa_plus.arrays import Array

# Steps in ln E of the look-up arrays: 0.6 eV at the iron edge.
STEPS = 2**17
# Photons compete for computing time in groups of this width in ln E. Each line's photons are a group of their own.
GROUP_WIDTH = 0.15
# Iron Kα is followed this many times more often than other lines of the same yield.
IRON_K_ALPHA_PREFERENCE = 5.0


class Medium(NamedTuple):
    edges: Array
    # By step in ln E.
    steps_per_log: float
    extinction: Array
    scattering: Array
    cell: Array
    group: Array
    # By cell and line: the running chance of following each line, and the photons emitted per absorption if it is.
    line_chance: Array
    line_photons: Array
    line_energy: Array
    # By group, with the lines first.
    group_extinction: Array


def medium(gas: Gas, edges: Array) -> Medium:
    """The gas for a primary that spans `edges`, the cells in which emerging photons are counted."""
    log_edges = np.linspace(np.log(edges[0]), np.log(edges[-1]), STEPS + 1)
    log_energy = (log_edges[:-1] + log_edges[1:]) / 2
    energy = np.exp(log_energy)
    extinction = scattering(energy) + gas.absorption(energy)

    line_energy = np.array([line.energy for line in gas.lines])
    preference = [IRON_K_ALPHA_PREFERENCE if line == IRON_K_ALPHA else 1.0 for line in gas.lines]
    yields = line_yields(gas, np.sqrt(edges[:-1] * edges[1:]))
    chance = np.sqrt(yields) * preference
    chance /= np.maximum(chance.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    group = ((log_energy - log_edges[0]) / GROUP_WIDTH).astype(np.int16)
    mean_extinction = np.bincount(group, extinction) / np.bincount(group)
    return Medium(
        edges=edges,
        steps_per_log=STEPS / (log_edges[-1] - log_edges[0]),
        extinction=extinction,
        scattering=scattering(energy),
        cell=(np.searchsorted(edges, energy) - 1).astype(np.int16),
        group=group + np.int16(len(gas.lines)),
        line_chance=np.cumsum(chance, axis=1),
        line_photons=np.divide(yields, chance, out=np.zeros_like(yields), where=chance > 0),
        line_energy=line_energy,
        group_extinction=np.concatenate([np.interp(line_energy, energy, extinction), mean_extinction]),
    )
