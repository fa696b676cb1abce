"""The transport runs behind each table: the grid, and how many events each point of it gets."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bxa_plus.agn.transport import runs
from bxa_plus.agn.transport.cells import cell_edges
from bxa_plus.agn.transport.gas import OBSCURER, SLAB
from bxa_plus.agn.transport.medium import medium
from bxa_plus.agn.viewing import DEFAULT_OPENING, EDGE_ON, inclination_of
from bxa_plus.arrays import Array

# A walk learns its splitting as it goes, so one freak weight could mislead it for long. Each point takes several.
BATCHES = 4
INDICES = 2 - np.cos(np.linspace(0, np.pi, 5))
# Base-10 logarithms of columns in cm^-2.
LOG_COLUMNS = np.concatenate([np.linspace(20, 23, 10), np.linspace(23.2, 26, 15)])
OPENINGS = np.linspace(15, 75, 7)
VIEWS = np.concatenate([np.linspace(-1, 0, 5), np.linspace(0.1, 1, 10)])

# Millions of events against log column. Thin gas needs few, since the analytic beam outshines what it scatters.
SPHERE_EVENTS = {20: 1, 23: 2, 24: 12, 24.6: 35, 25: 70, 25.4: 90, 26: 200}
EDGE_ON_EVENTS = {20: 0.5, 23: 1, 24: 6, 24.6: 25, 25: 55, 26: 65}
TORUS_EVENTS = {20: 0.2, 23: 0.4, 23.6: 1, 24: 2.5, 24.6: 6, 25: 8, 26: 8}
SLAB_EVENTS = 80
# The thickest default tori are seen mostly by rare paths over the rim, so they get their events twice.
EDGE_ON_REPEATS = np.where(LOG_COLUMNS > 25.3, 2, 1)


class Budget(NamedTuple):
    seed: int
    # Multiplies the numbers of events above.
    statistics: float = 1.0


Run = Callable[..., Array]


def averaged(run: Run, millions: float, budget: Budget, stream: list[int], repeats: int = 1) -> Array:
    events = 1e6 * millions * budget.statistics / BATCHES
    generators = np.random.default_rng([budget.seed, *stream]).spawn(repeats * BATCHES)
    return np.mean([run(INDICES, events, rng) for rng in generators], axis=0)


def over_columns(
    run: Run, angles: tuple, millions: dict, budget: Budget, stream: list[int], repeats: ArrayLike = 1
) -> Array:
    obscurer = medium(OBSCURER, cell_edges(OBSCURER))
    events = np.exp(np.interp(LOG_COLUMNS, list(millions), np.log(list(millions.values()))))
    jobs = enumerate(np.broadcast(10 ** (LOG_COLUMNS - 22), events, repeats))
    return np.array(
        [
            averaged(partial(run, obscurer, column, *angles), size, budget, [*stream, i], times)
            for i, (column, size, times) in jobs
        ]
    )


def slab(budget: Budget) -> Array:
    """Shape (indices, cells)."""
    return averaged(partial(runs.slab, medium(SLAB, cell_edges(SLAB))), SLAB_EVENTS, budget, [1])


def sphere(budget: Budget) -> Array:
    """Shape (columns, indices, cells)."""
    return over_columns(runs.sphere, (), SPHERE_EVENTS, budget, [2])


def default_torus(budget: Budget) -> Array:
    """Shape (columns, indices, cells), averaged over three azimuths."""
    angles = DEFAULT_OPENING, [EDGE_ON] * 3
    return over_columns(runs.torus, angles, EDGE_ON_EVENTS, budget, [3], EDGE_ON_REPEATS).mean(axis=1)


def torus(budget: Budget) -> Array:
    """Shape (openings, views, columns, indices, cells)."""
    at_openings = [
        over_columns(runs.torus, (opening, inclination_of(opening, VIEWS)), TORUS_EVENTS, budget, [4, i])
        for i, opening in enumerate(OPENINGS)
    ]
    return np.swapaxes(at_openings, 1, 2)
