"""A source's problems and evidences in few bytes, and back. Nothing is fitted or learnt again to restore them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import interpolate, linalg, sparse

from bxa_plus.arrays import Array
from bxa_plus.evidence.adaptation import thinned
from bxa_plus.evidence.integrate import Evidence
from bxa_plus.evidence.weights import normalised
from bxa_plus.likelihood.background_curve import COEFFICIENTS
from bxa_plus.likelihood.counts import CountsLikelihood, Segment
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import ScipyPrior
from bxa_plus.session.dataset import Dataset
from bxa_plus.session.response import redistribution, scale_columns
from bxa_plus.storage.records import frozen_copy, record
from bxa_plus.survey.packing import pack, unpack
from bxa_plus.survey.shared_arrays import Shared, SharedArrays

KEPT_POINTS = 800
# Larger arrays are tables or responses, which sources tend to have in common.
LARGEST_OWN_ARRAY, LARGEST_OWN_MATRIX = 2**20, 2**16
SPLINE_TOLERANCE = 1e-8

Fits = dict[str, tuple[Problem, Evidence]]


@record("scaled-response")
class ScaledResponse:
    """The matrix `binning` × `rmf`, cut to these `columns`, each of which is multiplied by its `scale`."""

    binning: sparse.csr_array
    rmf: Any
    columns: Array
    scale: Array

    def restored(self) -> sparse.csr_array:
        return scale_columns((self.binning @ self.rmf)[:, self.columns], self.scale)


@record("spline-columns")
class SplineColumns:
    """A matrix whose `smooth` columns are cubic splines in √E over the `segments`. `others` holds the rest as rows."""

    segments: tuple[Segment, ...]
    smooth: Array
    coefficients: Array
    others: Array

    def restored(self) -> Array:
        basis = _splines(self.segments, self.coefficients.shape[1] // len(self.segments))
        matrix = np.empty((len(basis), self.smooth.size))
        matrix[:, self.smooth], matrix[:, ~self.smooth] = basis @ self.coefficients.T, self.others.T
        return frozen_copy(matrix)


def kept(problem: Problem, evidence: Evidence) -> Evidence:
    """The evidence with as many weighted points as a catalogue keeps, and without its nested runs."""
    indices = np.arange(len(evidence.z))[None, :, None]
    rng = np.random.default_rng([evidence.seed, 3])
    chosen, weights = thinned(indices, normalised(evidence.log_weights)[None], KEPT_POINTS, rng)
    chosen, weights = chosen.ravel()[useful := weights[0] > 1e-12], weights[0, useful]
    z = _rounded(evidence.z[chosen], 24)
    return replace(
        evidence,
        theta=problem.from_normal(z),
        z=z,
        log_likelihood=_rounded(evidence.log_likelihood[chosen], 14),
        log_weights=_rounded(evidence.log_evidence + np.log(weights * weights.size), 14),
        runs=(),
    )


def pack_fits(fits: Fits, datasets: Sequence[Dataset], shared: SharedArrays) -> bytes:
    spreads, stand_ins = {}, {}
    for name, (problem, evidence) in fits.items():
        likelihood = problem.likelihood
        if isinstance(likelihood, CountsLikelihood) and hasattr(likelihood.background, "spread"):
            spreads[likelihood.background.spread.tobytes()] = likelihood.segments  # type: ignore[union-attr]
        from_priors = not any(isinstance(prior, ScipyPrior) and not prior.family for prior in problem.priors)
        stand_ins[name] = problem, replace(evidence, theta=None) if from_priors else evidence  # type: ignore[arg-type]

    def smaller(value: Any) -> Any:
        if isinstance(value, sparse.csr_array) and value.data.nbytes > LARGEST_OWN_MATRIX:
            candidates = (_as_scaled_response(value, dataset, shared) for dataset in datasets)
            return next(filter(None, candidates), None) or shared.put(value)
        if isinstance(value, np.ndarray) and value.ndim == 2 and (segments := spreads.get(value.tobytes())):
            return _as_splines(value, segments)
        if isinstance(value, np.ndarray) and value.nbytes > LARGEST_OWN_ARRAY:
            return shared.put(value)
        return value

    return pack(stand_ins, smaller)


def unpack_fits(packed: bytes, shared: SharedArrays) -> Fits:
    def restored(value: Any) -> Any:
        if isinstance(value, Shared):
            return shared.get(value.checksum)
        return value.restored() if isinstance(value, ScaledResponse | SplineColumns) else value

    stored: Mapping[str, tuple[Problem, Evidence]] = unpack(packed, restored)
    return {
        name: (problem, replace(found, theta=problem.from_normal(found.z)) if found.theta is None else found)
        for name, (problem, found) in stored.items()
    }


def _rounded(values: Array, bits: int) -> Array:
    """Digits that mean nothing become zero bytes, which take no space."""
    return np.round(np.asarray(values, dtype=float) * 2.0**bits) / 2.0**bits + 0.0


class _Rmf:
    """Copies of one response count as equal while they share its matrix."""

    def __init__(self, rmf: Any) -> None:
        self.rmf = rmf

    def __hash__(self) -> int:
        return id(self.rmf.matrix)

    def __eq__(self, other: Any) -> bool:
        return self.rmf.matrix is other.rmf.matrix


@functools.lru_cache(16)
def _stored_rmf(key: _Rmf, shared: SharedArrays) -> tuple[sparse.csr_array, Shared]:
    matrix = redistribution(key.rmf)
    return matrix, shared.put(matrix)


def _as_scaled_response(matrix: sparse.csr_array, dataset: Dataset, shared: SharedArrays) -> ScaledResponse | None:
    """Columns are recognised by their shape, as seen by random weights on the bins."""
    if not dataset.is_pha or dataset.data.get_rmf() is None or dataset.binning.shape[0] != matrix.shape[0]:
        return None
    rmf, reference = _stored_rmf(_Rmf(dataset.data.get_rmf()), shared)
    probes = np.random.default_rng(0).uniform(1, 2, (matrix.shape[0], 3))
    ours, theirs = matrix.T @ probes, rmf.T @ (dataset.binning.T @ probes)
    with np.errstate(all="ignore"):
        wanted, shapes = ours[:, 1] / ours[:, 0], np.nan_to_num(theirs[:, 1] / theirs[:, 0])
        order = np.argsort(shapes, kind="stable")
        columns = order[np.searchsorted((shapes[order][1:] + shapes[order][:-1]) / 2, wanted)]
        scale = ours[:, 0] / theirs[columns, 0]
        if not np.allclose(theirs[columns] * scale[:, None], ours, rtol=1e-12, atol=0):
            return None
    return ScaledResponse(dataset.binning, reference, columns, scale)


def _splines(segments: Sequence[Segment], count: int) -> Array:
    blocks = []
    for segment in segments:
        root = np.sqrt(np.maximum((segment.lo + segment.hi) / 2, 0))
        position = (root - root.min()) / max(np.ptp(root), 1e-6) * (count - 3)
        blocks.append(interpolate.BSpline.design_matrix(position, np.arange(-3.0, count + 1), 3).toarray())
    return linalg.block_diag(*blocks)


def _as_splines(spread: Array, segments: tuple[Segment, ...]) -> SplineColumns:
    """Most ways in which the smooth background can vary are splines."""
    basis = _splines(segments, COEFFICIENTS)
    coefficients = _rounded(np.linalg.pinv(basis.T @ basis, hermitian=True) @ (basis.T @ spread), 32)
    smooth = np.abs(basis @ coefficients - spread).max(axis=0) < SPLINE_TOLERANCE
    return SplineColumns(segments, smooth, coefficients.T[smooth], _rounded(spread.T[~smooth], 28))
