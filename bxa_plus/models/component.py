"""What makes a component both an ordinary Sherpa model and a batched one."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from sherpa.models.model import ArithmeticModel

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError

# A parameter as a kernel receives it: a float if it is fixed, else a column of shape (n, 1).
Value = float | Array


class Kernel(Protocol):
    """A component on a fixed set of energy bins, as a storable record with the fields `lo` and `hi`.

    The bins need not touch each other.
    """

    def __call__(self, *values: Value) -> Array:
        """The component for one value per Sherpa parameter, in float64. Broadcasts to (n, bins)."""

    def take(self, bins: Array) -> "Kernel":
        """The same component on the bins with these indices, at a cost in proportion to their number."""


class BatchedComponent(ArithmeticModel):
    """A Sherpa model whose numbers all come from its kernel."""

    def kernel(self, lo: Array, hi: Array) -> Kernel:
        """The component on the bins from `lo` to `hi`, in keV."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments other than the name, from which a stored result makes the component again."""
        return {}

    def check_coverage(self, lo: Array, hi: Array, ranges: Sequence[tuple[float, float]]) -> None:
        """Raise InputError unless the component is defined on these bins for each parameter's (lowest, highest)."""

    def calc(self, p: Sequence[float], lo: Any, hi: Any = None, **kwargs: Any) -> Array:
        if hi is None:
            raise InputError(f"{self.name} needs both edges of each energy bin: call it with (lo, hi).")
        lo, hi = in_kev(np.asarray(lo, dtype=float), np.asarray(hi, dtype=float))
        return np.broadcast_to(self.kernel(lo, hi)(*map(float, p)), (1, lo.size))[0].copy()


def in_kev(lo: Array, hi: Array) -> tuple[Array, Array]:
    """Bin edges in keV. Like Sherpa's XSPEC models, we read a descending grid as Ångström."""
    if lo.size > 1 and lo[0] > lo[-1]:
        from sherpa.astro import hc

        return hc / np.maximum(lo, hi), hc / np.minimum(lo, hi)
    return lo, hi
