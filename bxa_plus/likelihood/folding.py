"""Expected counts as a sum of terms, each a model times one matrix that holds the whole instrument."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.blocked import BlockedMatrix
from bxa_plus.likelihood.protocols import ROUGH, Expression, Leaf, Precision
from bxa_plus.likelihood.reduction import Prediction, by_interpolation, counts_per_unit, in_precision, on_wider_bins
from bxa_plus.storage.records import record


@record("term")
class Term:
    """`matrix` (bins × energies) holds exposure, ARF, RMF, grouping, filter and every frozen factor.

    `energies` holds the edges of its columns in keV, shaped (2, columns), or None if they are not energies.
    """

    matrix: sparse.csr_array
    expression: Expression
    first_bin: int
    energies: Array | None = None

    @property
    def bins(self) -> slice:
        return slice(self.first_bin, self.first_bin + self.matrix.shape[0])

    @cached_property
    def _blocked(self) -> BlockedMatrix:
        return BlockedMatrix(self.matrix)

    def __call__(self, theta: Array) -> Array:
        return self._blocked(np.broadcast_to(self.expression(theta), (len(theta), self.matrix.shape[1])))

    def with_expression(self, expression: Expression) -> "Term":
        term = replace(self, expression=expression)
        term.__dict__["_blocked"] = self._blocked
        return term

    def reduced(self, draws: Array, precision: Precision) -> Prediction:
        """The cheapest form that may be good enough for parameters like `draws`."""
        looped = any(leaf.is_looped for leaf in self.expression.leaves())
        if precision not in self._uninterpolated:
            area = counts_per_unit(self.matrix)
            if not looped and (predict := by_interpolation(self.expression, area, self._blocked, draws, precision)):
                return predict
            self._uninterpolated[precision] = self._in_single_precision(draws) if precision == ROUGH else self
        return self._uninterpolated[precision]

    @cached_property
    def _uninterpolated(self) -> dict[Precision, Prediction]:
        """The forms that were left when interpolation failed, which hold for any draws."""
        return {}

    def _in_single_precision(self, draws: Array) -> Prediction:
        wide = None if self.energies is None else on_wider_bins(self.expression, self.matrix, self.energies, draws)
        return in_precision(*(wide or (self.expression, self.matrix)), ROUGH.dtype)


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
