"""How priors relate to each other and to normal coordinates."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bxa_plus.arrays import Array
from bxa_plus.evidence.target import log_prior
from bxa_plus.priors import Prior

# Normal coordinates from here on are beyond double precision.
FARTHEST = 37.0
_TAIL = np.arange(6.0, FARTHEST)
KNOTS = np.concatenate([-_TAIL[::-1], np.linspace(-5.5, 5.5, 45), _TAIL])
MAX_KNOTS = 400


def is_discrete(prior: Prior) -> bool:
    u = np.array([0.137, 0.519, 0.873])
    return not np.allclose(prior.cdf(prior.ppf(u)), u, rtol=0, atol=1e-5)


def to_normal(prior: Prior, values: Array) -> Array:
    """The inverse of `from_normal`, by bisection, which resolves both tails."""
    z = np.zeros(len(values))
    for step in FARTHEST / 2 ** np.arange(1, 50):
        z += np.where(prior.from_normal(z) < values, step, -step)
    return z


@np.errstate(all="ignore")
def log_density_ratio(new: Prior, old: Prior, values: Array) -> Array:
    return np.nan_to_num(new.logpdf(values) - old.logpdf(values), nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def largest_log_ratio(new: Prior, old: Prior) -> float:
    """ln of the most that `new` raises the density anywhere. It is infinite if `new` reaches where `old` does not."""
    (lo, hi), (start, end) = old.support(), new.support()
    if start < lo or end > hi or is_discrete(old) or is_discrete(new):
        return np.inf
    # The nodes of a table show holes that quantiles would step over.
    nodes = [np.convolve(prior.x, [0.5, 0.5], "valid") for prior in (old, new) if hasattr(prior, "x")]
    values = np.concatenate([new.from_normal(KNOTS), new.ppf(np.linspace(0.001, 0.999, 500)), *nodes])
    return float(log_density_ratio(new, old, values).max())


class Envelope(Prior):
    """A smooth prior that is close to the even mixture of several continuous ones, and covers each of them."""

    def __init__(self, members: Sequence[Prior]) -> None:
        from scipy.interpolate import PchipInterpolator

        quantiles = np.array([member.from_normal(KNOTS) for member in members])
        usable = np.abs(quantiles) < 1e150
        values = np.unique(quantiles[usable])
        values = values[np.unique(np.linspace(0, len(values) - 1, MAX_KNOTS).astype(int))]
        own = np.array(
            [np.interp(values, q[ok], KNOTS[ok], -np.inf, np.inf) for q, ok in zip(quantiles, usable, strict=True)]
        )
        below, above = (special.logsumexp(special.log_ndtr(side * own), 0, 1 / len(members)) for side in (1, -1))
        z = np.where(below < above, 1, -1) * special.ndtri_exp(np.minimum(below, above))
        # Gaps between the members keep a little mass, so that the density is positive everywhere.
        z = np.clip(z, -FARTHEST, FARTHEST) + np.linspace(-0.02, 0.02, len(z))
        self._z, self._values = z, values
        self._curve = PchipInterpolator(z, values)

    def from_normal(self, z: Array) -> Array:
        return np.clip(self._curve(np.clip(z, self._z[0], self._z[-1])), *self.support())

    def support(self) -> tuple[float, float]:
        return float(self._values[0]), float(self._values[-1])

    def log_density_at(self, z: Array) -> Array:
        """ln of the density at `from_normal(z)`."""
        slope = np.where((self._z[0] < z) & (z < self._z[-1]), self._curve(z, 1), 0)
        with np.errstate(divide="ignore"):
            return log_prior(z[:, None]) - np.log(np.maximum(slope, 0))
