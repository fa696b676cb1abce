"""How often a test at a given level finds a real effect."""

import numpy as np
from scipy.stats import binom

from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import CONFIDENCE, binomial_interval


def power_at(null: Array, alternative: Array, level: float, tolerance: float) -> tuple[float, float, float, float]:
    """The cut, the power, and its interval, which holds the error of the cut too.

    A failed replicate of the null counts as beyond any cut, and one of the alternative as missed.
    """
    descending = np.sort(np.where(np.isnan(null), np.inf, null))[::-1]
    rank, tail = int(level * (null.size + 1)) - 1, (1 - CONFIDENCE) / 2
    spread = binom.ppf([tail, 1 - tail], null.size, level).astype(int) - 1
    cuts = descending[np.clip([rank, *spread], 0, null.size - 1)]
    hits = (alternative > cuts[:, None] + tolerance).sum(axis=1)
    power, strict, loose = hits / alternative.size
    lower, upper = binomial_interval(hits[0], alternative.size)
    below, above = np.hypot(power - lower, power - strict), np.hypot(upper - power, loose - power)
    return float(cuts[0]), float(power), float(max(power - below, 0)), float(min(power + above, 1))


def first_crossing(values: Array, power: Array, wanted: float, logarithmic: bool) -> float:
    """Where the curve first passes through `wanted`, or NaN if it does not."""
    for left in np.flatnonzero(((power[:-1] - wanted) * (power[1:] - wanted) <= 0) & (power[:-1] != power[1:]))[:1]:
        share, (a, b) = (wanted - power[left]) / (power[left + 1] - power[left]), values[left : left + 2]
        return float(a * (b / a) ** share if logarithmic else a + share * (b - a))
    return np.nan
