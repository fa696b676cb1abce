"""How probable it is that the line of sight is obscured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bxa_plus.agn.origin import AgnOrigin
from bxa_plus.agn.viewing import line_of_sight_column
from bxa_plus.arrays import Array
from bxa_plus.priors import Prior

THRESHOLDS = {"obscured": 22.0, "Compton-thick": 24.0}
QUANTILES = (np.arange(2000) + 0.5) / 2000


class Obscuration(NamedTuple):
    state: str
    log_nh_above: float
    probability: float
    prior: float
    spectrum: str


def obscuration(origin: AgnOrigin, priors: Sequence[Prior], theta: Array, weights: Array) -> list[Obscuration]:
    """Two rows for the first spectrum, and two for each that has a line of sight of its own."""
    prior_of, rows, seen = dict(zip(origin.names, priors, strict=False)), [], set()

    def prior_values(name: str) -> Array:
        return prior_of[name].ppf(QUANTILES) if name in prior_of else np.array([origin.fixed[name]])

    for data_id in origin.assembly.ids:
        names = origin.assembly.names(data_id)
        is_torus = origin.assembly.geometry.obscurer.has_cones
        column, angles = names.get("log_nh"), [names[key] for key in ("opening", "inclination") if is_torus]
        if (column, *angles) in seen:
            continue
        seen.add((column, *angles))
        in_gas, prior_in_gas = weights, 1.0
        if angles:
            in_gas = line_of_sight_column(weights, *(origin.values(name, theta) for name in angles))
            prior_in_gas = line_of_sight_column(1.0, *np.ix_(*map(prior_values, angles))).mean()
        for state, threshold in THRESHOLDS.items():
            posterior = prior = 0.0
            if column:
                posterior = min(in_gas[origin.values(column, theta) > threshold].sum(), 1.0)
                prior = float(
                    1 - prior_of[column].cdf(threshold) if column in prior_of else origin.fixed[column] > threshold
                )
            rows.append(Obscuration(state, threshold, posterior, prior * prior_in_gas, str(data_id)))
    return rows
