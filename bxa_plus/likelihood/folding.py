"""Expected counts as a sum of terms, each a model times one matrix that holds the whole instrument."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.protocols import Expression, Leaf, Precision
from bxa_plus.storage.records import record

BLOCK_ROWS = 192
MAX_RANK = 192
# Smaller numbers become denormal in a float32 product, which some processors make a hundred times slower.
NEGLIGIBLE = 1e-18

Prediction = Callable[[Array], Array]


class BlockedMatrix:
    """A sparse matrix as dense blocks of rows without their empty columns, so that BLAS does the work."""

    def __init__(self, matrix: sparse.csr_array, dtype: Any = np.float64) -> None:
        self.rows, self.dtype = matrix.shape[0], dtype
        self.blocks: list[tuple[slice, slice | Array, Array]] = []
        for start in range(0, self.rows, BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            dense = matrix[rows].toarray()
            used = np.flatnonzero(dense.any(axis=0))
            compact = used.size and used[-1] - used[0] < 1.2 * used.size
            columns = slice(used[0], used[-1] + 1) if compact else used
            self.blocks.append((rows, columns, _as_type(dense[:, columns], dtype).T))

    def __call__(self, spectra: Array) -> Array:
        spectra = _as_type(spectra, self.dtype, copy=False)
        counts = np.empty((len(spectra), self.rows), self.dtype)
        for rows, columns, block in self.blocks:
            np.matmul(spectra[:, columns], block, out=counts[:, rows])
        return counts


def _as_type(values: Array, dtype: Any, copy: bool = True) -> Array:
    converted = values.astype(dtype, order="C", copy=copy)
    if dtype == np.float32:
        converted[np.abs(converted) < NEGLIGIBLE] = 0
    return converted


@record("term")
class Term:
    """`matrix` (bins × energies) holds exposure, ARF, RMF, grouping, filter and every frozen factor."""

    matrix: sparse.csr_array
    expression: Expression
    first_bin: int

    @property
    def bins(self) -> slice:
        return slice(self.first_bin, self.first_bin + self.matrix.shape[0])

    @cached_property
    def _blocked(self) -> BlockedMatrix:
        return BlockedMatrix(self.matrix)

    @cached_property
    def _area(self) -> Array:
        """The counts that a unit of the model gives in each energy bin."""
        return np.maximum(np.bincount(self.matrix.indices, np.abs(self.matrix.data), self.matrix.shape[1]), 1e-100)

    def _spectra(self, theta: Array) -> Array:
        return np.broadcast_to(self.expression(theta), (len(theta), self.matrix.shape[1]))

    def __call__(self, theta: Array) -> Array:
        return self._blocked(self._spectra(theta))

    def with_expression(self, expression: Expression) -> "Term":
        term = replace(self, expression=expression)
        term.__dict__["_blocked"] = self._blocked
        return term

    def reduced(self, draws: Array, precision: Precision) -> Prediction:
        """A cheaper form, which computes the model in a few energy bins and infers the rest.

        The spectra that a prior allows span few dimensions. LU factorisation of examples picks as many bins, and
        gives the matrix from these to all others (an interpolative decomposition).
        """
        looped = any(leaf.is_looped for leaf in self.expression.leaves())
        chosen = None if looped else self._choose_bins(draws, precision.tolerance)
        if chosen is None:
            if precision.dtype == np.float64:
                return self
            blocked = BlockedMatrix(sparse.csr_array(self.matrix.multiply(1 / self._area)), precision.dtype)
            return lambda theta: blocked(self._spectra(theta) * self._area)
        bins, interpolation = chosen
        basis = _as_type(self._blocked(interpolation / self._area), precision.dtype)
        expression, area = self.expression.take(bins), self._area[bins]

        def predict(theta: Array) -> Array:
            values = np.broadcast_to(expression(theta) * area, (len(theta), bins.size))
            counts = _as_type(values, precision.dtype, copy=False) @ basis
            # Rounding can turn a tiny prediction negative, which would hide a mode. Overstating it is safe,
            # because the modes that are found get checked.
            return counts if (values < 0).any() else np.abs(counts, out=counts)

        return predict

    def _choose_bins(self, draws: Array, tolerance: float) -> tuple[Array, Array] | None:
        examples = self._spectra(draws) * self._area
        examples = examples[np.isfinite(examples).all(axis=1)]
        if len(examples) < MAX_RANK or examples.shape[1] <= 32:
            return None
        # Relative errors matter, except in spectra too faint to give one count.
        examples /= np.maximum(np.abs(examples).sum(axis=1, keepdims=True), 1)
        mixing = np.random.default_rng(0).standard_normal((MAX_RANK, len(examples)))
        order, lower, upper = linalg.lu((mixing @ examples).T, p_indices=True, overwrite_a=True, check_finite=False)
        needed = np.flatnonzero(np.abs(np.diag(upper)) > tolerance)
        if not needed.size or needed[-1] >= len(upper) - 8:
            return None
        rank = needed[-1] + 1
        pivots = np.argsort(order)[:rank]
        interpolation = linalg.solve_triangular(lower[:rank, :rank].T, lower[order, :rank].T, unit_diagonal=True)
        ascending = np.argsort(pivots)
        return pivots[ascending], interpolation[ascending]


@record("folded-model")
class FoldedModel:
    """The expected counts in all fitted bins. `frozen` names the components that were evaluated once."""

    terms: tuple[Term, ...]
    bins: int
    frozen: tuple[str, ...]

    def __call__(self, theta: Array) -> Array:
        return self._add(self.terms, theta, np.float64)

    def _add(self, parts: Sequence[Prediction], theta: Array, dtype: Any) -> Array:
        if len(parts) == 1 and self.terms[0].matrix.shape[0] == self.bins:
            return parts[0](theta)
        counts = np.zeros((len(theta), self.bins), dtype)
        for term, part in zip(self.terms, parts, strict=True):
            counts[:, term.bins] += part(theta)
        return counts

    def reduced(self, draws: Array, precision: Precision) -> Prediction:
        parts = [term.reduced(draws, precision) for term in self.terms]
        return lambda theta: self._add(parts, theta, precision.dtype)

    def leaves(self) -> list[Leaf]:
        return [leaf for term in self.terms for leaf in term.expression.leaves()]

    def without(self, shortcuts: Sequence[Leaf]) -> "FoldedModel":
        return replace(self, terms=tuple(t.with_expression(t.expression.without(shortcuts)) for t in self.terms))


@record("function-model")
class FunctionModel:
    """Expected counts from a user's function."""

    function: Prediction
    bins: int

    frozen = ()

    def __call__(self, theta: Array) -> Array:
        counts = np.array(self.function(theta.copy()), dtype=float)
        if counts.shape not in {(len(theta), self.bins), (self.bins,) if not theta.shape[1] else None}:
            raise InputError(
                f"predict returned shape {counts.shape} for parameters of shape {theta.shape}. "
                f"It must return one row of expected counts for each row of parameters: {(len(theta), self.bins)}."
            )
        return counts if counts.ndim == 2 else np.tile(counts, (len(theta), 1))

    def reduced(self, draws: Array, precision: Precision) -> Prediction:
        return lambda theta: self(theta).astype(precision.dtype, copy=False)

    def leaves(self) -> list[Leaf]:
        return []

    def without(self, shortcuts: Sequence[Leaf]) -> "FunctionModel":
        return self
