"""What one model's evidence is made of, and what the data taught about each parameter."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from bxa_plus.arrays import Array
from bxa_plus.evidence.weights import normalised
from bxa_plus.selection.criteria import attempt
from bxa_plus.selection.fitted import Fitted, log_evidence, mean_log_likelihood, weighted_mean
from bxa_plus.selection.peak import Peak
from bxa_plus.selection.tables import table_of_rows

if TYPE_CHECKING:
    from astropy.table import Table

# Shares of the posterior at which its histogram is cut. The tails are cut finer, since the prior is wide there.
SHARES = np.concatenate([[0.0005, 0.002, 0.006], np.linspace(0, 1, 65)[1:-1], [0.994, 0.998, 0.9995]])


def occam_table(result: Fitted) -> "Table":
    total, fit = log_evidence(result), mean_log_likelihood(result)
    best = attempt(lambda: (Peak(result).highest_log_likelihood,))
    rows = [
        ("log_evidence", *total, "ln Z"),
        ("mean_log_likelihood", *fit, "the fit: ln Z = this - information"),
        ("information", *fit.minus(total), "the complexity: Kullback-Leibler divergence from the prior, in nats"),
        ("best_log_likelihood", best.value, best.error, best.note or "ln Z = this + log_occam_factor"),
        ("log_occam_factor", total.value - best.value, total.error + best.error, best.note or "ln(Z / best L)"),
    ]
    return table_of_rows("quantity value error note", rows, [result])


def information_table(result: Fitted) -> "Table":
    rows = []
    for name, z in zip(result.problem.names, result.evidence.z.T, strict=True):
        nats, error = _divergence(z, result.evidence.log_weights)
        rows.append((name, nats, error, nats / np.log(2)))
    return table_of_rows("parameter nats nats_error bits", rows, [result])


def _divergence(z: Array, log_weights: Array) -> tuple[float, float]:
    """Of one marginal posterior from its prior, by a histogram."""
    order = np.argsort(z)
    z, weights = z[order], normalised(log_weights)[order]
    # The prior's mass keeps its digits in the lower tail.
    side = -1 if weights @ z > 0 else 1
    cuts = np.unique(np.searchsorted(np.cumsum(weights), SHARES).clip(0, len(z) - 2)) + 1
    edges = np.concatenate([[-np.inf], (z[cuts - 1] + z[cuts]) / 2, [np.inf]])
    bins = np.searchsorted(cuts, np.arange(len(z)), side="right")
    mass = np.bincount(bins, weights)
    log_ratio = np.log(mass / np.abs(np.diff(ndtr(side * edges))).clip(1e-300))
    value, error = weighted_mean(log_ratio[bins], log_weights[order])
    # Noise in the bins' masses raises the sum by this much.
    bias = (np.bincount(bins, weights * weights) / mass).sum() / 2
    return max(value - bias, 0.0), float(np.hypot(error, bias / 3))
