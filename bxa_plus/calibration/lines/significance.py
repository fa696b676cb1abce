"""How often a continuum alone imitates a line: by direct simulation, and in the far tail by importance sampling."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import binomial_interval
from bxa_plus.calibration.lines.bank import RUNGS, Bank
from bxa_plus.selection.predictive import Predictive
from bxa_plus.storage.records import record

BATCH = 200
FIRST_DIRECT, FIRST_WEIGHTED = 400, 1000
# With fewer exceeding replicates than this in the first direct ones, importance sampling is cheaper.
FEW_HITS = 20
# The share of the weighted replicates that get no line, which bounds every weight.
PLAIN_SHARE = 0.1
TIES = 1e-3

# From `Bank.log_ratios` to one number for each spectrum.
Statistic = Callable[[Array], Array]


@record("tail")
class Tail:
    """A p-value with its standard error and 95% interval. If it `is_bound`, the truth may be far smaller."""

    value: float
    error: float
    interval: tuple[float, float]
    n: int
    method: str
    is_bound: bool


def tail(
    bank: Bank,
    predictive: Predictive,
    statistic: Statistic,
    observed: float,
    significance: float,
    precision: float,
    most: int,
    method: str,
    rng: np.random.Generator,
) -> Tail:
    """Simulate until p is known to `precision`, or `most` replicates are spent.

    Lines of about this `significance` reach the observed value.
    """
    hits = n = 0
    while method != "importance" and n < most and (n < FIRST_DIRECT or (1 - hits / n) > precision**2 * hits):
        if method == "auto" and n >= FIRST_DIRECT and hits < FEW_HITS:
            break
        data = predictive.replicates(min(BATCH, most - n), rng)
        hits, n = hits + int((statistic(bank.log_ratios(data)) >= observed - TIES).sum()), n + len(data)
    if method == "importance" or (method == "auto" and hits < FEW_HITS and n < most):
        found = _weighted_tail(_Tilted(bank, predictive, significance), statistic, observed, precision, most, rng)
        if found or not n:
            return found or tail(bank, predictive, statistic, observed, significance, precision, most, "direct", rng)
    p, (lower, upper) = (hits + 1) / (n + 1), binomial_interval(np.asarray(hits), n)
    return Tail(p, float(np.sqrt(p * (1 - p) / n)), (float(lower), float(upper)), n, "direct", not hits)


class _Tilted:
    """Replicates that hold one of the bank's lines, at any energy and with a strength near the threshold."""

    def __init__(self, bank: Bank, predictive: Predictive, significance: float) -> None:
        self.bank, self._predictive = bank, predictive
        above = (bank.significance < significance).sum(axis=0).clip(1, RUNGS.size - 1)
        lines = bank.templates[np.array([above - 1, above]), np.arange(above.size)].reshape(2 * above.size, -1)
        self._templates = np.vstack([np.zeros(lines.shape[1]), lines])
        self._excess = np.expm1(self._templates)
        self._shares = np.append(PLAIN_SHARE, np.full(len(lines), (1 - PLAIN_SHARE) / len(lines)))
        # A false line can also be the background's, so its modes lean towards the line as the counts do.
        self._leans = (self._excess * predictive.background.mean(axis=0)) @ predictive.unfitted

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Spectra, and the exact ratio of their density under the null to that of this mixture."""
        lines = rng.choice(self._shares.size, n, p=self._shares)
        modes = self._predictive.draw_modes(n, rng) + self._leans[lines]
        expected = self._predictive.expected(modes, rng)
        data = rng.poisson(expected * (1 + self._excess[lines]))
        ratios = data @ self._templates.T - expected @ self._excess.T
        ratios += modes @ self._leans.T - (self._leans**2).sum(axis=1) / 2
        return data, np.exp(-logsumexp(ratios + np.log(self._shares), axis=1))


def _weighted_tail(
    tilted: _Tilted, statistic: Statistic, observed: float, precision: float, most: int, rng: np.random.Generator
) -> Tail | None:
    total = squares = 0.0
    n, error = 0, np.inf
    # The variance of heavy-tailed weights comes out low more often than high, so aim a little beyond the precision.
    while n < most and (n < FIRST_WEIGHTED or error > 0.8 * precision):
        data, weights = tilted.draw(min(BATCH, most - n), rng)
        weights *= statistic(tilted.bank.log_ratios(data)) >= observed - TIES
        total, squares, n = total + weights.sum(), squares + weights @ weights, n + len(data)
        error = np.sqrt(max(squares / total**2 - 1 / n, 0)) if squares else np.inf
    if not squares:
        return None
    p, factor = min(float(total / n), 1.0), float(np.exp(1.96 * error))
    return Tail(p, p * float(error), (p / factor, min(p * factor, 1.0)), n, "importance", False)
