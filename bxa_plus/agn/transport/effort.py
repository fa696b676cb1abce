"""How computing time is shared among energies. It changes the noise, never the mean."""

from typing import NamedTuple

import numpy as np

from bxa_plus.agn.transport.gas import IRON_K_ALPHA
from bxa_plus.agn.transport.medium import Medium
from bxa_plus.arrays import Array

# Per unit of ln E, against energy in keV.
CONTINUUM_EFFORT = {
    0.03: 0.02,
    0.3: 0.06,
    1.0: 0.25,
    3.0: 0.8,
    5.0: 1.5,
    12.0: 1.5,
    30.0: 1.2,
    100.0: 0.4,
    2000.0: 0.04,
}
LINE_EFFORT, IRON_K_ALPHA_EFFORT = 0.03, 0.7
QUANTILES = 1024


class Effort(NamedTuple):
    # Events for each primary photon, by group.
    events: Array
    # Primary photons are drawn uniformly in ln E between these quantiles.
    log_quantiles: Array


def share_effort(medium: Medium, events_per_primary: float) -> Effort:
    log_edges = np.linspace(np.log(medium.edges[0]), np.log(medium.edges[-1]), medium.group.size + 1)
    by_step = np.interp(log_edges[1:], np.log(list(CONTINUUM_EFFORT)), list(CONTINUUM_EFFORT.values()))
    by_step /= medium.steps_per_log
    by_group = np.bincount(medium.group, by_step)
    is_iron_k_alpha = medium.line_energy == IRON_K_ALPHA.energy
    by_group[: medium.line_energy.size] = np.where(is_iron_k_alpha, IRON_K_ALPHA_EFFORT, LINE_EFFORT)
    running = np.concatenate([[0.0], np.cumsum(by_step)])
    log_quantiles = np.interp(np.linspace(0, running[-1], QUANTILES + 1), running, log_edges)
    return Effort(events_per_primary * by_group / by_group.sum(), log_quantiles)
