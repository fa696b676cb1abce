"""Find a batched form for any Sherpa component, by watching how it responds to each free parameter.

Nothing here is trusted: `likelihood.shortcut_check` compares each shortcut with Sherpa before and after a fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.likelihood.protocols import Leaf
from bxa_plus.models.cubic_table import tabulate
from bxa_plus.models.expression import (
    Constant,
    Evaluated,
    Node,
    columns,
    constant,
    operation,
    single_precision,
    transmission,
)
from bxa_plus.models.sherpa_component import Looped
from bxa_plus.storage.records import record

# XSPEC computes in single precision.
AGREEMENT = 5e-6
MAX_TABLE_AXES = 3
MAX_LINEAR_AXES = 6
EXAMPLES = 6


@record("shortcut")
class Shortcut(Evaluated):
    """`fast` stands for `plain` while each argument stays within its row of `ranges`."""

    fast: Node
    plain: Looped
    ranges: Array
    method: str

    is_shortcut = True

    @property
    def name(self) -> str:
        return self.plain.name

    @cached_property
    def _bounded(self) -> list[tuple[Node, float, float]]:
        rows = zip(self.plain.arguments, *self.ranges.T, strict=True)
        return [row for row in rows if not isinstance(row[0], Constant)]

    def __call__(self, theta: Array) -> Array:
        outside = np.zeros((len(theta), 1), dtype=bool)
        for argument, lo, hi in self._bounded:
            value = argument(theta)
            outside |= (value < lo) | (value > hi)
        if not outside.any():
            return self.fast(theta)
        outside, values = outside[:, 0], columns(self.plain.arguments, theta)
        result = np.empty((len(theta), self.plain.bins.size))
        result[outside] = self.plain.at(values[outside])
        if not outside.all():
            result[~outside] = self.fast(theta[~outside])
        return result

    def take(self, bins: Array) -> Node:
        return replace(self, fast=self.fast.take(bins), plain=self.plain.take(bins))

    def on_bins(self, lo: Array, hi: Array) -> Node | None:
        return self.fast.on_bins(lo, hi)

    def without(self, shortcuts: Sequence[Leaf]) -> Node:
        return self.plain if any(self is shortcut for shortcut in shortcuts) else self


@np.errstate(all="ignore")
def with_shortcut(plain: Looped, ranges: Array, draws: Array) -> Node:
    """The component with a shortcut if one exists. `ranges` bounds each argument under the prior."""
    memory: dict[bytes, Array] = {}

    def remembered(values: Array) -> Array:
        if new := [row for row in values if row.tobytes() not in memory]:
            memory.update(zip((row.tobytes() for row in new), plain.at(np.array(new)), strict=True))
        return np.array([memory[row.tobytes()] for row in values])

    examples = np.clip(columns(plain.arguments, draws[1 : 1 + EXAMPLES]), *ranges.T)
    names = [parameter.name for parameter in plain.component.model.pars]
    free = tuple(np.flatnonzero(ranges[:, 1] > ranges[:, 0]).tolist())
    found = _Probe(remembered, free, plain.arguments, names, ranges, examples).explain()
    return Shortcut(found[0], plain, ranges, ", ".join(found[1])) if found else plain


Explanation = tuple[Node, list[str]] | None


def _same(guess: Array, truth: Array, scale: Any = 0.0) -> bool:
    return bool((np.abs(guess - truth) <= AGREEMENT * (np.abs(truth) + scale) + 1e-30).all())


@dataclass(frozen=True)
class _Probe:
    """A function of a component's parameter values, of which only those at the indices `free` still matter."""

    function: Callable[[Array], Array]
    free: tuple[int, ...]
    arguments: Sequence[Node]
    names: Sequence[str]
    ranges: Array
    examples: Array

    def explain(self) -> Explanation:
        if not self.free:
            return constant(self.function(self.examples[:1])[0]), []
        if not np.isfinite(self._truth).all():
            return None
        for recognise, form in ((self._is_linear, self._linear), (self._is_optical_depth, self._optical_depth)):
            # Normalisations come last in a component, and are the cheapest to find.
            for axis in reversed(self.free):
                if recognise(axis):
                    return form(axis)
        return self._table()

    @property
    def _truth(self) -> Array:
        return self.function(self.examples[:3])

    def _fixed(self, axis: int, value: float) -> "_Probe":
        def function(values: Array) -> Array:
            return self.function(np.where(np.arange(values.shape[1]) == axis, value, values))

        examples = np.where(np.arange(self.examples.shape[1]) == axis, value, self.examples)
        return replace(self, function=function, free=tuple(a for a in self.free if a != axis), examples=examples)

    def _is_linear(self, axis: int) -> bool:
        (lo, hi), low, high = self.ranges[axis], *(self._fixed(axis, end)._truth for end in self.ranges[axis])
        # The middle shows curvature that examples from a log-uniform prior would miss.
        checks = (
            (0.5, self._fixed(axis, (lo + hi) / 2)._truth),
            ((self.examples[:3, [axis]] - lo) / (hi - lo), self._truth),
        )
        return all(_same(low + part * (high - low), truth, np.abs(low)) for part, truth in checks)

    def _linear(self, axis: int) -> Explanation:
        (lo, hi), argument = self.ranges[axis], self.arguments[axis]
        anchor = hi if abs(hi) > abs(lo) else lo
        scaled = self._fixed(axis, anchor)
        if (self._fixed(axis, lo)._truth == self._fixed(axis, hi)._truth).all():
            return scaled.explain()
        if _same(scaled._truth * self.examples[:3, [axis]] / anchor, self._truth):
            if not (rest := scaled.explain()):
                return None
            factor = operation("divide", argument, Constant(anchor))
            return operation("multiply", factor, rest[0]), [f"proportional to {self.names[axis]}", *rest[1]]
        if len(self.free) > MAX_LINEAR_AXES:
            return None
        if not (low := self._fixed(axis, lo).explain()) or not (high := self._fixed(axis, hi).explain()):
            return None
        part = operation("divide", operation("subtract", argument, Constant(lo)), Constant(hi - lo))
        from_low = operation("multiply", operation("subtract", Constant(1.0), part), low[0])
        node = operation("add", from_low, operation("multiply", part, high[0]))
        return node, [f"linear in {self.names[axis]}", *dict.fromkeys(low[1] + high[1])]

    def _depth(self, axis: int) -> "_Probe":
        """τ in exp(−p τ). Each bin is measured at the largest p that leaves it well above underflow."""
        lo, hi = self.ranges[axis]

        def function(values: Array) -> Array:
            depth, p = np.array(np.nan), hi
            while np.isnan(depth).any() and p > max(lo, 1e-12 * hi) / 30:
                passed = self._fixed(axis, max(p, lo)).function(values)
                depth = np.where(np.isnan(depth) & (passed > 1e-30), -np.log(passed) / max(p, lo), depth)
                p /= 30
            return np.where(np.isnan(depth), 200 / max(lo, 1e-12 * hi), depth)

        return replace(self._fixed(axis, hi), function=function)

    def _is_optical_depth(self, axis: int) -> bool:
        if self.ranges[axis, 0] < 0 or not ((self._truth >= 0) & (self._truth <= 1)).all():
            return False
        depth = self._depth(axis)._truth * self.examples[:3, [axis]]
        return _same(np.exp(-depth), self._truth, self._truth * depth)

    def _optical_depth(self, axis: int) -> Explanation:
        if not (rest := self._depth(axis).explain()):
            return None
        node = operation(transmission, self.arguments[axis], rest[0])
        if (single_precision(self._truth) == self._truth).all():
            node = operation(single_precision, node)
        return node, [f"exponential in {self.names[axis]}", *rest[1]]

    def _table(self) -> Explanation:
        free = list(self.free)
        if len(free) > MAX_TABLE_AXES:
            return None

        def function(values: Array) -> Array:
            whole = np.tile(self.examples[0], (len(values), 1))
            whole[:, free] = values
            return self.function(whole)

        table = tabulate(function, [self.arguments[axis] for axis in free], self.ranges[free], self.examples[:, free])
        if table is None:
            return None
        return table, ["interpolated in " + " and ".join(self.names[axis] for axis in free)]
