"""The named scales of evidence."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.selection.fitted import Estimate
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.tables import table_of_rows

if TYPE_CHECKING:
    from astropy.table import Table


class Scale(NamedTuple):
    """`edges` are values of `quantity`, which is `factor` times ln B."""

    source: str
    quantity: str
    factor: float
    edges: tuple[float, ...]
    labels: tuple[str, ...]

    @property
    def log_edges(self) -> Array:
        """Every value of ln B10 at which the verdict changes."""
        edges = np.array(self.edges) / self.factor
        return np.concatenate([-edges[::-1], [0], edges])

    def bands(self, log_factor: Estimate) -> range:
        """The bands that the error bar touches, counted from the one that favours the null most."""
        low, high = np.searchsorted(self.log_edges, log_factor.value + np.array([-1, 1]) * log_factor.error)
        return range(low, high + 1)

    def verdict(self, log_factor: Estimate) -> str:
        names = [*reversed(self.labels), *self.labels]
        touched = list(dict.fromkeys(names[band] for band in self.bands(log_factor)))
        return touched[0] if len(touched) == 1 else "undecided: " + " or ".join(touched)


SCALES = {
    "jeffreys": Scale(
        "Jeffreys (1961)", "log10 B", 1 / np.log(10), (0.5, 1, 2), ("bare mention", "substantial", "strong", "decisive")
    ),
    "kass-raftery": Scale(
        "Kass & Raftery (1995)", "2 ln B", 2, (2, 6, 10), ("bare mention", "positive", "strong", "very strong")
    ),
    "trotta": Scale("Trotta (2008)", "ln B", 1, (1, 2.5, 5), ("inconclusive", "weak", "moderate", "strong")),
}


def scale_named(name: str) -> Scale:
    if (key := str(name).strip().lower()) not in SCALES:
        raise InputError(f"scale={name!r} is not known: choose from {', '.join(SCALES)}.")
    return SCALES[key]


def strength_table(pair: Pair) -> "Table":
    found = pair.log_bayes_factor
    favoured = pair.favoured(found)
    rows = [
        (name, s.source, s.quantity, s.factor * found.value, s.factor * found.error, favoured, s.verdict(found))
        for name, s in SCALES.items()
    ]
    return table_of_rows("scale source quantity value error favours verdict", rows, pair.both, **pair.meta)
