"""Gaussian lines on a fitted continuum, folded through the response. Energies are in the source's frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.problem import Problem
from bxa_plus.selection.predictive import bins_of_segments, counts_likelihood

KINDS = ("emission", "absorption")
MAX_CELLS = 4e7
# A profile is followed to this many standard deviations.
REACH = 5.0
FEWEST_NODES, MOST_NODES = 40, 400
# Central optical depths, for the curve of growth.
DEPTHS = np.append(0, np.geomspace(1e-4, 100, 600))


class _Piece(NamedTuple):
    """The continuum's counts in each fitted bin from one keV at each energy, as (energies, bins)."""

    lo: Array
    hi: Array
    density: Array


@dataclass(frozen=True, eq=False)
class Profiles:
    """Emission multiplies the source by 1 + EW × Gaussian, and absorption by exp(−depth × Gaussian)."""

    pieces: tuple[_Piece, ...]
    width: float
    absorbs: bool

    @classmethod
    def on(
        cls, problem: Problem, theta: Array, span: tuple[float, float], width: float, redshift: float, kind: str
    ) -> "Profiles":
        """Lines within `span`, on the mean continuum of the posterior draws `theta`."""
        bins, pieces = counts_likelihood(problem, "A line search").model.bins, []
        for rows, (lo, hi), counts in _source_counts(problem, theta):
            lo, hi = lo * (1 + redshift), hi * (1 + redshift)
            used = np.flatnonzero((hi >= span[0] - REACH * width) & (lo <= span[1] + REACH * width) & (hi > lo))
            require_size(used.size * bins)
            if (used := used[np.argsort(lo[used])]).size:
                density = np.zeros((used.size, bins))
                density[:, rows] = counts[:, used].toarray().T / (hi - lo)[used, None]
                pieces.append(_Piece(lo[used], hi[used], density))
        return cls(tuple(pieces), width, kind == "absorption")

    def joined(self, starts: Array) -> "Profiles":
        """The same for runs of bins that begin at `starts`."""
        pieces = (piece._replace(density=np.add.reduceat(piece.density, starts, axis=1)) for piece in self.pieces)
        return replace(self, pieces=tuple(pieces))

    @cached_property
    def step(self) -> float:
        """The finest spacing of the response's energies."""
        return min(float(np.median(piece.hi - piece.lo)) for piece in self.pieces)

    @property
    def widest(self) -> float:
        """The equivalent width at which an absorption line is black."""
        return float(self._growth[-1]) if self.absorbs else np.inf

    def weak(self, energies: Array) -> Array:
        """The counts that a unit of equivalent width adds or removes, as (energies, bins)."""
        return self._fold(energies, self._gaussian / self._gaussian.sum())

    def absorbed(self, energies: Array, equivalent_widths: Array) -> Array:
        """The counts that a line removes, with one equivalent width for each energy."""
        depth = np.interp(equivalent_widths, self._growth, DEPTHS)
        return self._fold(energies, -np.expm1(-depth[:, None] * self._gaussian) * self._node_width)

    def changes(self, energies: Array, equivalent_widths: Array, weak: Array) -> Array:
        """How the counts change. `weak` is that method's value at these energies."""
        return -self.absorbed(energies, equivalent_widths) if self.absorbs else weak * equivalent_widths[:, None]

    @cached_property
    def _nodes(self) -> Array:
        count = int(np.clip(2 * REACH * self.width / self.step, FEWEST_NODES, MOST_NODES))
        return ((np.arange(count) + 0.5) / count * 2 - 1) * REACH

    @property
    def _node_width(self) -> float:
        return 2 * REACH * self.width / self._nodes.size

    @cached_property
    def _gaussian(self) -> Array:
        return np.exp(-(self._nodes**2) / 2)

    @cached_property
    def _growth(self) -> Array:
        return -np.expm1(-DEPTHS[:, None] * self._gaussian).sum(axis=1) * self._node_width

    def _fold(self, energies: Array, weights: Array) -> Array:
        nodes = energies[:, None] + self.width * self._nodes
        rows, counts = np.indices(nodes.shape)[0].ravel(), np.zeros((len(nodes), self.pieces[0].density.shape[1]))
        for lo, hi, density in self.pieces:
            columns = np.maximum(np.searchsorted(lo, nodes, side="right") - 1, 0)
            inside = (lo[columns] <= nodes) & (nodes <= hi[columns] * (1 + 1e-6))
            entries = (weights * inside).ravel(), (rows, columns.ravel())
            counts += sparse.csr_array(entries, shape=(len(nodes), lo.size)) @ density
        return np.maximum(counts, 0)


def require_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"This line search needs a table of {cells:.2g} cells, over the limit of {MAX_CELLS:g}: "
            "give a narrower range in energy=, or fit fewer channels."
        )


def _source_counts(problem: Problem, theta: Array) -> list[tuple[slice, Array, sparse.csr_array]]:
    """Some fitted bins, the edges of some energies, and the source's counts in each from each."""
    likelihood = counts_likelihood(problem, "A line search")
    if all(segment.unit in ("bin", "x") for segment in likelihood.segments):
        # Without a response, a line falls straight into the bins.
        mean = likelihood.model(theta).mean(axis=0)
        return [
            (bins, np.array([segment.lo, segment.hi]), sparse.csr_array(sparse.diags(mean[bins])))
            for segment, bins in bins_of_segments(likelihood)
        ]
    terms = problem.origin.source_terms if problem.origin else ()
    if not terms or any(term.energies is None for term in terms):
        raise InputError(
            "A line search needs a source model behind a linear response, which pile-up and set_full_model do not "
            "give: fit the line as a component, and test it with ppp."
        )
    spectra = (np.broadcast_to(t.expression(theta), (len(theta), t.matrix.shape[1])).mean(axis=0) for t in terms)
    return [
        (term.bins, term.energies, sparse.csr_array(term.matrix.multiply(spectrum)))
        for term, spectrum in zip(terms, spectra, strict=True)
    ]
