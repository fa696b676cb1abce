"""The confusion matrix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import CONFIDENCE, binomial_interval
from bxa_plus.report.text import aligned

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Confusion:
    """`counts` has a row for each true model, and a column for each model and then for the undecided cases.

    `flags` says for each row why its rates may describe an odd corner, and is empty if there is no reason.
    """

    models: tuple[str, ...]
    truth: str
    threshold: float
    counts: Array
    flags: tuple[str, ...]

    @property
    def choices(self) -> tuple[str, ...]:
        return (*self.models, "undecided")

    @property
    def fraction(self) -> Array:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @property
    def interval(self) -> tuple[Array, Array]:
        """The lower and upper ends of the 95% binomial interval of each fraction."""
        return binomial_interval(self.counts, self.counts.sum(axis=1, keepdims=True))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.fraction, dtype=dtype)

    @property
    def table(self) -> "Table":
        """A row for each pair of a true model and a choice."""
        from astropy.table import Table

        rows, columns = np.indices(self.counts.shape).reshape(2, -1)
        numbers = zip(
            ("count", "fraction", "lower", "upper"), (self.counts, self.fraction, *self.interval), strict=True
        )
        return Table(
            {
                "true": np.array(self.models)[rows],
                "truth": [self.truth] * rows.size,
                "chosen": np.array(self.choices)[columns],
                **{name: values.ravel() for name, values in numbers},
                "flag": np.array(self.flags)[rows],
            },
            meta={"threshold": self.threshold, "confidence": CONFIDENCE},
        )

    def plot(self) -> "Figure":
        from bxa_plus.report.confusion_plot import plot_confusion

        note = "\n".join(self._footnotes)
        return plot_confusion(self._rows, self.choices, self.fraction, *self.interval, self._title, note)

    @property
    def _title(self) -> str:
        return (
            f"Choice at a Bayes factor of {self.threshold:g}, in percent with {CONFIDENCE:.0%} intervals\n"
            f"{self.counts[0].sum()} simulations from each true model's {self.truth}"
        )

    @property
    def _rows(self) -> list[str]:
        return [name + " *" * bool(flag) for name, flag in zip(self.models, self.flags, strict=True)]

    @property
    def _footnotes(self) -> list[str]:
        return [f"* {name}: {flag}" for name, flag in zip(self.models, self.flags, strict=True) if flag]

    def __repr__(self) -> str:
        cells = np.stack([self.fraction, *self.interval], axis=2) * 100
        rows = [
            [name, *("{:.1f} ({:.1f}–{:.1f})".format(*c) for c in row)]
            for name, row in zip(self._rows, cells, strict=True)
        ]
        return "\n".join([self._title, aligned([["true \\ chosen", *self.choices], *rows]), *self._footnotes])
