"""Fold everything that is linear and frozen in a recipe into one matrix for each term."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.folding import Term
from bxa_plus.models.expression import Constant, Node, Operation, combined, operands_of
from bxa_plus.models.folded import Folded
from bxa_plus.models.recipe import Component, Gridder
from bxa_plus.session.dataset import Dataset
from bxa_plus.session.response import fold_through, rebinning, scale_columns
from bxa_plus.session.translate import Response

# A frozen factor this small, such as Galactic absorption far below the band, removes its energy bin.
OPAQUE = 1e-60
# The share of counts that may come from energies beyond either end of a table.
UNCOVERED = 5e-4


def terms_of(recipe: Node, dataset: Dataset, gridder: Gridder, first_bin: int) -> list[Term]:
    pieces = list(_linear_pieces(recipe, 1.0, dataset, gridder))
    reached = sum(abs(matrix @ np.ones(matrix.shape[1])) for matrix, _, _ in pieces) > 0
    if (orphans := ~reached & (dataset.counts > 0)).any():
        segment = dataset.segment
        raise InputError(
            f"{dataset.title} has {dataset.counts[orphans].sum():g} counts in {orphans.sum()} bins without response, "
            f"between {segment.lo[orphans].min():.4g} and {segment.hi[orphans].max():.4g} {segment.unit}. "
            "No model can explain them: restrict the band with notice(), or --emin and --emax."
        )
    terms = [_term(*piece, dataset, gridder, first_bin) for piece in pieces]
    return [term for term in terms if term is not None]


def _has_response(recipe: Node) -> bool:
    return any(isinstance(leaf, Response) for leaf in recipe.leaves())


def _is_number(recipe: Node, gridder: Gridder) -> bool:
    """Whether a factor is the same in every bin, so that it commutes with a response."""
    if isinstance(recipe, Component):
        name = recipe.sherpa.class_name
        return name == "XSconstant" or (name in ("Scale1D", "Const1D") and not recipe.sherpa.integrate)
    return not recipe.leaves() and np.shape(recipe(gridder.inside[:1]))[-1:] in ((), (1,))


def _linear_pieces(
    recipe: Node, channel_factor: Any, dataset: Dataset, gridder: Gridder
) -> Iterator[tuple[sparse.csr_array, Node, Response | None]]:
    """Matrices to the fitted bins, each with the recipe that it acts on and the response that it comes from."""
    if isinstance(recipe, Response):
        matrix = dataset.folding(recipe.arf, recipe.rmf, channel_factor * np.asarray(recipe.channel_factor))
        yield _on_own_grid(matrix, recipe), recipe.source, recipe
        return
    if _has_response(recipe):
        if len(summands := operands_of(recipe, "add")) > 1:
            for summand in summands:
                yield from _linear_pieces(summand, channel_factor, dataset, gridder)
            return
        factors = operands_of(recipe, "multiply")
        folded = [factor for factor in factors if _has_response(factor)]
        fixed = [factor for factor in factors if isinstance(factor, Constant)]
        numbers = [f for f in factors if f not in folded + fixed and _is_number(f, gridder)]
        if len(folded) == 1 < len(factors) == len(folded + fixed + numbers):
            for factor in fixed:
                channel_factor = channel_factor * factor.value
            for matrix, source, response in _linear_pieces(folded[0], channel_factor, dataset, gridder):
                yield matrix, combined("multiply", [*numbers, source]), response
            return
    yield scale_columns(dataset.binning, channel_factor), _with_responses_placed(recipe, dataset, gridder), None


def _on_own_grid(matrix: sparse.csr_array, response: Response) -> sparse.csr_array:
    if matrix.shape[1] == response.energies[0].size:
        return matrix
    native = response.arf or response.rmf
    return matrix @ rebinning(response.energies, (native.energ_lo, native.energ_hi))


def _with_responses_placed(recipe: Node, dataset: Dataset, gridder: Gridder) -> Node:
    """For a model that is not linear in what its responses give."""
    if not isinstance(recipe, Response):
        return recipe.mapped(lambda operand: _with_responses_placed(operand, dataset, gridder))
    channels = scale_columns(sparse.csr_array(sparse.identity(dataset.data.size)), recipe.channel_factor)
    matrix = _on_own_grid(fold_through(channels, recipe.arf, recipe.rmf, dataset.title), recipe)
    term = _term(matrix, recipe.source, recipe, dataset, gridder, 0)
    return Constant(0.0) if term is None else Folded(term)


def _term(
    matrix: sparse.csr_array,
    recipe: Node,
    response: Response | None,
    dataset: Dataset,
    gridder: Gridder,
    first_bin: int,
) -> Term | None:
    grid = dataset.grid if response is None else response.grid
    energies = None if response is None else np.array(response.energies, dtype=float)
    area, weight = np.bincount(matrix.indices, np.abs(matrix.data), matrix.shape[1]), np.ones(matrix.shape[1])
    bins = np.flatnonzero(area)
    factors = operands_of(recipe, "multiply")
    free = [factor for factor in factors if not _is_frozen(factor)]
    for factor in factors:
        if factor not in free and bins.size:
            weight[bins] *= gridder(factor, grid, bins, _needed(bins, area, energies))(gridder.inside[:1])
    bins = bins[~(np.abs(weight[bins]) < OPAQUE)]
    if not bins.size:
        return None
    needed = _needed(bins, area * np.abs(np.nan_to_num(weight)), energies)
    expression = combined("multiply", [gridder(factor, grid, bins, needed) for factor in free] or [Constant(1.0)])
    energies = None if energies is None else energies[:, bins]
    return Term(scale_columns(matrix[:, bins], weight[bins]), expression, first_bin, energies)


def _needed(bins: Array, area: Array, energies: Array | None) -> Array:
    """The bins that give nearly all the counts of a spectrum that falls as 1/E.

    A real response links every energy to the fitted channels, however weakly, so no table could cover them all.
    """
    if energies is None:
        return bins
    lo, hi = energies[:, bins]
    counts = np.cumsum(area[bins] * (hi - lo) / hi)
    first, last = np.searchsorted(counts, np.array([UNCOVERED, 1 - UNCOVERED]) * counts[-1])
    return bins[first : last + 1]


def _is_frozen(recipe: Node) -> bool:
    if isinstance(recipe, Component):
        return all(isinstance(argument, Constant) for argument in recipe.arguments)
    return isinstance(recipe, Constant) or (isinstance(recipe, Operation) and all(map(_is_frozen, recipe.operands)))
