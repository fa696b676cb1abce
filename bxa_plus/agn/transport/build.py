"""The three shipped tables, each from its own transport runs."""

from pathlib import Path

import numpy as np

from bxa_plus.agn.transport import survey
from bxa_plus.agn.transport.gas import OBSCURER, SLAB
from bxa_plus.agn.transport.survey import LOG_COLUMNS, OPENINGS, VIEWS, Budget
from bxa_plus.agn.transport.tabulate import POWER, cubic_knots, tabulate
from bxa_plus.agn.viewing import DEFAULT_OPENING
from bxa_plus.arrays import Array


def bridged(photons: Array) -> tuple[Array, Array, Array]:
    """The torus with a straight line across the first step beyond the wall of the cone, then its views and knots.

    Soft light falls by orders of magnitude in that step, so one spline through it would ring at the next views.
    """
    wall = int(np.searchsorted(VIEWS, 0.0))
    ends, thirds = slice(wall, wall + 2), np.array([[2, 1], [1, 2]]) / 3
    between = np.einsum("ij,oj...->oi...", thirds, photons[:, ends] ** (1 / POWER)) ** POWER
    views = np.insert(VIEWS, wall + 1, thirds @ VIEWS[ends])
    photons = np.concatenate([photons[:, : wall + 1], between, photons[:, wall + 1 :]], axis=1)
    return photons, views, cubic_knots(views, kinks=list(VIEWS[ends]))


def build_slab(path: Path, budget: Budget) -> None:
    tabulate(path, budget, SLAB, survey.slab(budget), [], [])


def build_sphere(path: Path, budget: Budget) -> None:
    tabulate(path, budget, OBSCURER, survey.sphere(budget), [LOG_COLUMNS], [cubic_knots(LOG_COLUMNS)])


def build_torus(path: Path, budget: Budget) -> None:
    photons = survey.torus(budget)
    photons[np.searchsorted(OPENINGS, DEFAULT_OPENING), -1] = survey.default_torus(budget)
    photons, views, view_knots = bridged(photons)
    knots = [cubic_knots(OPENINGS), view_knots, cubic_knots(LOG_COLUMNS)]
    tabulate(path, budget, OBSCURER, photons, [OPENINGS, views, LOG_COLUMNS], knots)


BUILDERS = {"slab": build_slab, "sphere": build_sphere, "torus": build_torus}
