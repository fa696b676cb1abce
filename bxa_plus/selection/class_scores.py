"""Score one importance sample under many priors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.priors import Prior

PIECE_CELLS = 2**20
# Factors below exp(-FLOOR) of their largest count as zero, so that their squares stay in range.
FLOOR = 330.0


class Scores(NamedTuple):
    """`pooled` sums the normalised weights of the members with fewer effective samples than they want."""

    log_evidence: Array
    error: Array
    effective_size: Array
    pooled: Array


@np.errstate(all="ignore")
def score_members(
    members: Array, wanted: Array, priors: Mapping[int, Sequence[Prior]], theta: Array, log_weights: Array
) -> Scores:
    """`members` indexes the `priors` of each column. `log_weights` lacks the prior density of these columns.

    A member's weights are the product of two factors that it shares with others, so a map takes two matrix products.
    """

    def factor(columns: list[int], choices: Array, base: Array) -> tuple[Array, Array]:
        terms = np.tile(base, (len(choices), 1))
        for column, indices in zip(columns, choices.T, strict=True):
            used, place = np.unique(indices, return_inverse=True)
            terms += np.array([priors[column][index].logpdf(theta[:, column]) for index in used])[place]
        terms[~np.isfinite(terms)] = -np.inf
        top = terms.max(axis=1, initial=-1e300)
        terms -= top[:, None]
        return np.exp(terms, out=np.zeros(terms.shape), where=terms > -FLOOR), top

    n, varied = len(theta), sorted(priors, key=lambda column: -len(np.unique(members[:, column])))
    on_grid = np.prod([len(np.unique(members[:, column])) for column in varied], dtype=float) <= 16 * len(members)
    first, second = (varied[:1], varied[1:]) if on_grid else (varied, [])
    (rows, row), (columns, column) = (np.unique(members[:, c], axis=0, return_inverse=True) for c in (first, second))
    row, column = row.ravel(), column.ravel()
    right, right_top = factor(second, columns, np.zeros(n))
    scores = Scores(np.empty(len(members)), np.empty(len(members)), np.empty(len(members)), np.zeros(n))
    for start in range(0, len(rows), step := max(PIECE_CELLS // n, 32)):
        left, left_top = factor(first, rows[start : start + step], log_weights)
        own = np.flatnonzero((start <= row) & (row < start + step))
        cells = row[own] - start, column[own]
        total, squares = (left @ right.T)[cells], ((left * left) @ (right * right).T)[cells]
        resolved = total > np.exp(30 - FLOOR)
        size = np.where(resolved, total * total / squares, 0)
        scores.log_evidence[own] = np.log(total / n) + left_top[cells[0]] + right_top[cells[1]]
        scores.error[own], scores.effective_size[own] = np.sqrt(np.maximum(1 / size - 1 / n, 0)), size
        shares = np.zeros((len(left), len(right)))
        shares[cells] = np.where(resolved & (size < wanted[own]), 1 / total, 0)
        scores.pooled[:] += np.einsum("rn,rn->n", left, shares @ right)
    return scores
