"""Sherpa's responses as sparse matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError


def scale_columns(matrix: sparse.csr_array, factors: Any) -> sparse.csr_array:
    factors = factors[matrix.indices] if np.ndim(factors) else factors
    return sparse.csr_array((matrix.data * factors, matrix.indices, matrix.indptr), shape=matrix.shape)


def consecutive(starts: Array, lengths: Array) -> Array:
    """The ranges from each start, joined."""
    indices = np.repeat((starts - np.cumsum(lengths) + lengths).astype(np.int32), lengths)
    indices += np.arange(indices.size, dtype=np.int32)
    return indices


def redistribution(rmf: Any) -> sparse.csr_array:
    """The RMF, shaped (channels, energies)."""
    lengths = rmf.n_chan.astype(np.int64)
    channels = consecutive(rmf.f_chan.astype(np.int64) - int(rmf.offset), lengths)
    if channels.size and not 0 <= channels.min() <= channels.max() < rmf.detchans:
        raise InputError(
            f"The RMF {rmf.name} refers to channels outside its own {rmf.detchans}: "
            "check that the TLMIN keyword of its F_CHAN column gives the first channel."
        )
    ends = np.concatenate([[0], np.cumsum(lengths)])[np.concatenate([[0], np.cumsum(rmf.n_grp.astype(np.int64))])]
    parts = np.asarray(rmf.matrix[: channels.size], dtype=float), channels, ends.astype(np.int32)
    return sparse.csc_array(parts, shape=(int(rmf.detchans), rmf.energ_lo.size)).tocsr()


def rebinning(fine: tuple[Array, Array], coarse: tuple[Array, Array]) -> sparse.csr_array:
    """The share of each fine bin that lies in each coarse one, shaped (coarse, fine)."""
    order = np.argsort(fine[0])
    lo, hi = fine[0][order], fine[1][order]
    first = np.searchsorted(hi, coarse[0], side="right")
    lengths = np.maximum(np.searchsorted(lo, coarse[1], side="left") - first, 0)
    columns, rows = consecutive(first, lengths), np.repeat(np.arange(lengths.size), lengths)
    overlap = np.minimum(hi[columns], coarse[1][rows]) - np.maximum(lo[columns], coarse[0][rows])
    return sparse.csr_array((overlap / (hi - lo)[columns], (rows, order[columns])), shape=(lengths.size, lo.size))


def fold_through(binning: sparse.csr_array, arf: Any, rmf: Any, spectrum: str) -> sparse.csr_array:
    """`binning` × RMF × ARF, on the ARF's energy grid if there is one."""
    check_response(binning.shape[1], arf, rmf, spectrum)
    matrix = binning if rmf is None else binning @ redistribution(rmf)
    if arf is None:
        return matrix
    if arf.energ_lo.size > matrix.shape[1]:
        matrix = matrix @ rebinning((arf.energ_lo, arf.energ_hi), (rmf.energ_lo, rmf.energ_hi))
    return scale_columns(matrix, np.asarray(arf.specresp, dtype=float))


def check_response(channels: int, arf: Any, rmf: Any, spectrum: str) -> None:
    if rmf is None:
        if arf is None or arf.specresp.size != channels:
            raise InputError(
                f"{spectrum} has no RMF: load its response with load_rmf and load_arf, or --rmf and --arf."
            )
        return
    cure = "Load the responses that were made for this spectrum."
    if rmf.detchans != channels:
        raise InputError(f"{spectrum} has {channels} channels, but its RMF {rmf.name} has {rmf.detchans}. {cure}")
    if arf is None or arf.energ_lo.size > rmf.energ_lo.size:
        return
    # Real pairs often differ at the lowest edge only.
    shifted = arf.energ_hi.size != rmf.energ_hi.size or (
        np.mean(np.abs(arf.energ_hi - rmf.energ_hi) > (rmf.energ_hi - rmf.energ_lo) / 2) > 0.01
    )
    if shifted:
        grids = " against ".join(f"{r.energ_lo.size} bins up to {r.energ_hi.max():g} keV" for r in (arf, rmf))
        raise InputError(
            f"The ARF {arf.name} and the RMF {rmf.name} of {spectrum} do not match in energy: {grids}. {cure}"
        )


def lacks_effective_area(arf: Any, rmf: Any) -> bool:
    """Whether the response only redistributes, as when an ARF was forgotten."""
    return arf is None and rmf is not None and redistribution(rmf).sum(axis=0).max() < 1.05
