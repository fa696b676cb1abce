"""Redshift distributions: reading them, and fitting them into the range that the models cover."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.priors import NEGLIGIBLE_MASS, Gaussian, LogUniform, Prior, Tabulated, Uniform

LARGEST_TAIL = 0.01
LAYOUT = "Write one number, or two columns: the cumulative probability from 0 to 1, then the redshift."


def read_numbers(path: str | os.PathLike[str], layout: str) -> Array:
    """The rows of a text file, whose columns are separated by blanks or commas. # starts a comment."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
        rows = [row for line in lines if (row := line.partition("#")[0].strip())]
        numbers = np.loadtxt(rows, ndmin=2) if rows else np.empty((0, 0))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as numbers ({str(error).rstrip('.')}). {layout}") from error
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{path} is empty, or holds a value that is not finite. {layout}")
    return numbers


def read_redshift(path: str | os.PathLike[str]) -> float | Tabulated:
    """A file that holds one redshift, or the two columns cumulative probability and redshift."""
    return redshift_from(read_numbers(path, LAYOUT), str(path))


def redshift_from(numbers: Array, source: str) -> float | Tabulated:
    """The same for finite numbers shaped (rows, columns). `source` names them in errors."""
    if numbers.size == 1:
        return float(numbers.item())
    if numbers.shape[1] != 2 or len(numbers) < 2:
        raise InputError(f"{source} has {len(numbers)} rows of {numbers.shape[1]} numbers. {LAYOUT}")
    if fault := _fault(*numbers.T):
        raise InputError(f"{source} {fault}. {LAYOUT}")
    # Rounded quantiles can repeat a redshift.
    redshift, index = np.unique(numbers[:, 1], return_inverse=True)
    cumulative = np.bincount(index, numbers[:, 0]) / np.bincount(index)
    cumulative[[0, -1]] = numbers[[0, -1], 0]
    return Tabulated.from_cdf(redshift, np.maximum.accumulate(cumulative))


def _is_cumulative(column: Array) -> bool:
    ends = 0 <= column[0] <= LARGEST_TAIL and 1 - LARGEST_TAIL <= column[-1] <= 1.001
    return bool(ends and (np.diff(column) >= 0).all())


def _fault(first: Array, second: Array) -> str | None:
    if (np.diff(first) < 0).any() or (np.diff(second) < 0).any():
        return "has a column that falls, so it holds a density or is not in ascending order"
    if _is_cumulative(second):
        if not _is_cumulative(first):
            return "has its columns swapped"
        # Only a probability can stand still.
        if not (np.diff(second).all() and not np.diff(first).all()):
            return "has two columns that run from 0 to 1, so they may be swapped: end it with the row '1 1.1'"
    if not _is_cumulative(first):
        return f"has a first column from {first[0]:g} to {first[-1]:g}, which is not a whole cumulative probability"
    return "has the same redshift in every row" if second[0] == second[-1] else None


def trimmed(prior: Prior, lo: float, hi: float) -> tuple[Prior, list[str]]:
    """The prior without a small tail beyond `lo` to `hi`, and a sentence if it had one."""
    if isinstance(prior, Gaussian) and prior.mean >= 0:
        # No redshift is negative, whatever the error bar.
        prior = prior.within(0, np.inf) or prior
    tail = float(prior.cdf(np.nextafter(lo, -1)) + 1 - prior.cdf(hi))
    if not tail < LARGEST_TAIL:
        raise InputError(
            f"{tail:.1%} of the redshift prior {prior} lies outside {lo:g} to {hi:g}, which the chosen models cover. "
            f"Only a tail under {LARGEST_TAIL:.0%} is trimmed: narrow the prior."
        )
    note = f"{100 * tail:.2g}% of the redshift prior lay outside {lo:g} to {hi:g} and was trimmed"
    return prior.within(lo, hi) or _cut(prior, lo, hi), [note] * (tail > NEGLIGIBLE_MASS)


def _cut(prior: Prior, lo: float, hi: float) -> Prior:
    lo, hi = max(lo, prior.support()[0]), min(hi, prior.support()[1])
    if isinstance(prior, Uniform | LogUniform):
        return replace(prior, lo=lo, hi=hi)
    if isinstance(prior, Tabulated):
        inside = (prior.x > lo) & (prior.x < hi)
        first, last = np.interp([np.nextafter(lo, hi), np.nextafter(hi, lo)], prior.x, prior.density)
        return Tabulated(np.r_[lo, prior.x[inside], hi], np.r_[first, prior.density[inside], last])
    quantiles = prior.ppf(np.linspace(prior.cdf(lo), prior.cdf(hi), 1000)[1:-1])
    grid = np.unique(np.r_[np.linspace(lo, hi, 1000), quantiles].clip(lo, hi))
    return Tabulated.from_cdf(grid, np.maximum.accumulate(prior.cdf(grid)))
