"""P-values from simulations, and the asymptotic formulae beside them."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri

from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import binomial_interval

# A formula is judged by the true size of its cut at this level.
JUDGED_LEVEL = 0.05
# A T this far below zero cannot be rounding, so the alternative does not contain the null.
NOT_NESTED = -0.5
# With an interior null and one extra parameter, 8% of the replicates have a T below 0.01.
AT_ZERO, ON_BOUNDARY = 0.01, 0.25


class Asymptotic(NamedTuple):
    """`size` is the share of the replicates beyond its 5% cut. `objection` is empty if nothing speaks against it."""

    value: float
    size: float
    objection: str


def exceeding(replicates: Array, observed: float, tolerance: float) -> int:
    """A replicate that failed might have exceeded the data, so it counts as one that did."""
    return int((~(replicates < observed - tolerance)).sum())


def one_sided_sigma(p: float) -> float:
    """0 for any p of a half or more."""
    return max(0.0, float(-ndtri(p)))


def chernoff_tail(t: Array | float) -> Array:
    return np.where(np.greater(t, 0), ndtr(-np.sqrt(np.maximum(t, 0))), 1.0)


def asymptotics(observed: float, replicates: Array, extra: int) -> dict[str, Asymptotic]:
    """`extra` counts the alternative's further parameters. The replicates show whether the conditions hold."""
    replicates = replicates[~np.isnan(replicates)]
    if extra < 1 or not replicates.size:
        nothing = Asymptotic(np.nan, np.nan, "the alternative has no more parameters than the null")
        return {"wilks": nothing, "chernoff": nothing}
    nested = (replicates < NOT_NESTED).mean() < 0.05
    boundary = (replicates < AT_ZERO).mean() > ON_BOUNDARY

    def judged(value: float, cut: float, objection: str) -> Asymptotic:
        beyond = np.asarray((replicates > cut).sum())
        lower, upper = binomial_interval(beyond, replicates.size, 0.99)
        objection = objection if nested else "the models are not nested"
        if not (objection or lower <= JUDGED_LEVEL <= upper):
            objection = "the replicates do not follow it"
        return Asymptotic(max(value, np.finfo(float).tiny), float(beyond / replicates.size), objection)

    return {
        "wilks": judged(
            float(chdtrc(extra, max(observed, 0))),
            chdtri(extra, JUDGED_LEVEL),
            "the null lies on a boundary of the alternative" * bool(boundary),
        ),
        "chernoff": judged(
            float(chernoff_tail(observed * (observed >= AT_ZERO))),
            chdtri(1, 2 * JUDGED_LEVEL),
            f"it holds for one extra parameter, not {extra}"
            if extra > 1
            else "the null does not lie on a boundary" * (not boundary),
        ),
    }
