"""Importance weights. Each function works along the last axis."""

import numpy as np

from bxa_plus.arrays import Array


def relative(log_weights: Array) -> tuple[Array, Array]:
    """Weights over their largest, and the logarithm of that. All are zero if no point is valid."""
    top = log_weights.max(axis=-1, keepdims=True)
    shifted = log_weights - np.where(np.isfinite(top), top, 0)
    # exp is slow where it underflows.
    weights = np.exp(np.maximum(shifted, -80))
    weights[shifted < -79] = 0
    return weights, top[..., 0]


def normalised(log_weights: Array) -> Array:
    weights = relative(log_weights)[0] + 1e-300
    return weights / weights.sum(axis=-1, keepdims=True)


def effective_size(weights: Array) -> Array:
    return weights.sum(axis=-1) ** 2 / np.maximum(np.einsum("...n,...n->...", weights, weights), 1e-30)


def log_mean_and_error(weights: Array, log_top: Array) -> tuple[Array, Array]:
    """ln Z and its standard deviation, from independent draws."""
    n = weights.shape[-1]
    with np.errstate(divide="ignore"):
        variance = np.maximum(1 / effective_size(weights) - 1 / n, 0) * n / max(n - 1, 1)
        return log_top + np.log(weights.mean(axis=-1)), np.sqrt(variance)


def flattened(log_weights: Array, count: float) -> Array:
    """Normalised weights with the largest `count` made equal, so that no few points decide a fit."""
    n = log_weights.shape[-1]
    rank = n - min(int(count), n)
    cap = np.partition(log_weights, rank, axis=-1)[..., rank, None]
    return normalised(np.minimum(log_weights, np.maximum(cap, -1e300)))


def resample(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Indices of `n` points by systematic resampling, in ascending order."""
    cumulative = np.cumsum(weights, axis=-1).reshape(-1, weights.shape[-1])
    places = (rng.random((len(cumulative), 1)) + np.arange(n)) / n * cumulative[:, -1:]
    chosen = np.array([np.searchsorted(row, at) for row, at in zip(cumulative, places, strict=True)])
    return chosen.reshape(*weights.shape[:-1], n)


@np.errstate(all="ignore")
def pareto_k(weights: Array) -> Array:
    """The shape of the weights' upper tail, by the estimator of Zhang & Stephens (2009).

    Their variance is finite below 0.5, and their mean is not to be trusted above 0.7 (Vehtari et al. 2024).
    """
    n = weights.shape[-1]
    size = int(min(n / 5, 3 * np.sqrt(n)))
    top = np.sort(np.partition(weights, n - size - 1, axis=-1)[..., n - size - 1 :], axis=-1).astype(float)
    excess = top[..., 1:] - top[..., :1]
    trials = 20 + int(np.sqrt(size))
    spread = 1 - np.sqrt(trials / (np.arange(trials) + 0.5))
    rate = 1 / excess[..., -1:] + spread / (3 * excess[..., [size // 4]])
    shape = np.log1p(-rate[..., None] * excess[..., None, :]).mean(axis=-1)
    best = (normalised(size * (np.log(-rate / shape) - shape - 1)) * rate).sum(axis=-1, keepdims=True)
    return np.nan_to_num(np.log1p(-best * excess).mean(axis=-1), nan=np.inf)
