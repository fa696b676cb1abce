"""A sparse matrix as dense blocks of rows without their empty columns, so that BLAS does the work."""

from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array

BLOCK_ROWS = 192
# Smaller numbers become denormal in a float32 product, which some processors make a hundred times slower.
NEGLIGIBLE = 1e-18


class BlockedMatrix:
    def __init__(self, matrix: sparse.csr_array, dtype: Any = np.float64) -> None:
        self.rows, self.dtype = matrix.shape[0], dtype
        self.blocks: list[tuple[slice, slice | Array, Array]] = []
        for start in range(0, self.rows, BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            dense = matrix[rows].toarray()
            used = np.flatnonzero(dense.any(axis=0))
            compact = used.size and used[-1] - used[0] < 1.2 * used.size
            columns = slice(used[0], used[-1] + 1) if compact else used
            self.blocks.append((rows, columns, as_type(dense[:, columns], dtype).T))

    def __call__(self, spectra: Array) -> Array:
        """The product with each row of `spectra`."""
        spectra = as_type(spectra, self.dtype)
        counts = np.empty((len(spectra), self.rows), self.dtype)
        for rows, columns, block in self.blocks:
            np.matmul(spectra[:, columns], block, out=counts[:, rows])
        return counts


def as_type(values: Array, dtype: Any) -> Array:
    converted = np.ascontiguousarray(values, dtype=dtype)
    if dtype == np.float32:
        converted[np.abs(converted) < NEGLIGIBLE] = 0
    return converted
