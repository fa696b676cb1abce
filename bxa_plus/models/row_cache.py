"""Interpolation in a table that may be too large to hold in memory."""

import threading
from collections.abc import Callable

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.models.interpolation import weighted_sum

CACHED_NUMBERS = 4_000_000


class RowCache:
    """Holds the rows of a (count, width) array that were asked for lately. `load` supplies rows by their numbers."""

    def __init__(self, load: Callable[[Array], Array], count: int, width: int, corners: int) -> None:
        self.load = load
        self.store = np.empty((min(count, max(corners, CACHED_NUMBERS // max(width, 1))), width))
        self.slot_of_row = np.full(count, -1, dtype=np.int32)
        self.used = 0
        self.lock = threading.Lock()

    def weighted_sum(self, rows: Array, weights: Array) -> Array:
        """For each i, the sum over j of weights[i, j] × the row numbered rows[i, j]."""
        with self.lock:
            if self.admit(rows):
                return weighted_sum(self.store, self.slot_of_row[rows], weights)
        half = len(rows) // 2
        return np.concatenate(
            [self.weighted_sum(rows[part], weights[part]) for part in (slice(half), slice(half, None))]
        )

    def admit(self, rows: Array) -> bool:
        """Have all these rows in the store, unless there are too many."""
        missing = rows[self.slot_of_row[rows] < 0]
        if not missing.size:
            return True
        missing = np.unique(missing)
        if self.used + missing.size > len(self.store):
            missing = np.unique(rows)
            if missing.size > len(self.store):
                return False
            self.slot_of_row[:], self.used = -1, 0
        start, stop = self.used, self.used + missing.size
        self.store[start:stop] = self.load(missing)
        self.used = stop
        self.slot_of_row[missing] = np.arange(start, stop)
        return True
