"""What simulated choices say about a claim: the share that is false, conditional errors, and whether odds hold."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import CONFIDENCE, binomial_interval

SHARE_DRAWS = 4000
ODDS_EDGES = (0, 0.02, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.98, 1)


class ConditionalError(NamedTuple):
    """`decision` is "alternative", "null" or "undecided", and `error` the chance that it is wrong on such data."""

    decision: str
    error: float
    p_null: float
    p_alternative: float


def false_shares(counts: Array, prevalence: Array) -> tuple[Array, Array, Array]:
    """For each model, the share of its claims that come from another truth, and the ends of its interval."""
    own = np.arange(counts.shape[1] - 1)

    def shares(rates: Array) -> Array:
        claims = rates[..., :-1] * prevalence[:, None]
        with np.errstate(invalid="ignore"):
            return 1 - claims[..., own, own] / claims.sum(axis=-2)

    draws = np.random.default_rng(0).gamma(counts + 0.5, size=(SHARE_DRAWS, *counts.shape))
    tail = (1 - CONFIDENCE) / 2
    lower, upper = np.quantile(shares(draws / draws.sum(axis=2, keepdims=True)), [tail, 1 - tail], axis=0)
    share = shares(counts / counts.sum(axis=1, keepdims=True))
    return share, np.fmin(lower, share), np.fmax(upper, share)


def conditional_error(observed: float, under_null: Array, under_alternative: Array) -> ConditionalError:
    """Berger, Brown and Wolpert's test, from ln B10 on the data and on each model's prior predictive."""
    p_null = (np.sum(~(under_null < observed)) + 1) / (under_null.size + 1)
    p_alternative = (np.sum(~(under_alternative > observed)) + 1) / (under_alternative.size + 1)
    rejects = p_null <= p_alternative
    if rejects != (observed > 0):
        return ConditionalError("undecided", np.nan, float(p_null), float(p_alternative))
    error = max(float(expit(-abs(observed))), np.finfo(float).tiny)
    return ConditionalError("alternative" if rejects else "null", error, float(p_null), float(p_alternative))


def odds_columns(log_evidence: Array, reliable: Array) -> dict[str, Array]:
    """In bins of stated probability, how often the model was the true one. Arrays are (true, case, model)."""
    trusted = reliable.all(axis=2)
    stated = softmax(log_evidence[trusted], axis=1).ravel()
    is_true = np.broadcast_to(np.eye(len(log_evidence))[:, None], log_evidence.shape)[trusted].ravel()
    edges = np.array(ODDS_EDGES)
    bins = np.digitize(stated, edges[1:-1])
    cases, total, hits = (np.bincount(bins, weights, edges.size - 1) for weights in (None, stated, is_true))
    used = cases > 0
    lower, upper = binomial_interval(hits[used], cases[used])
    return {
        "lo": edges[:-1][used],
        "hi": edges[1:][used],
        "cases": cases[used],
        "stated": total[used] / cases[used],
        "observed": hits[used] / cases[used],
        "lower": lower,
        "upper": upper,
    }
