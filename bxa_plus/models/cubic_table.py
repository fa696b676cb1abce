"""Interpolate the logarithm of a component over a few of its parameters, on nodes that adapt to it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bxa_plus.arrays import Array
from bxa_plus.models.expression import Node
from bxa_plus.storage.records import record

FLOOR = 1e-44
# Closer to the floor, single precision has lost its digits.
TRUSTED = np.log(1e-30)
# Some models drop abruptly to zero far down their exponential tail.
DYNAMIC_RANGE = np.log(1e14)
MAX_AXIS_NODES = 257
MAX_NODES = 2000
MAX_CELLS = 2e7
# The mean error of the logarithm at the middle of an interval. The middle then becomes a node, which cuts it further.
TOLERANCES = (1e-4, 1e-5)

Function = Callable[[Array], Array]


def _stencil(nodes: Array, x: Array) -> tuple[Array, Array]:
    """Indices and Lagrange weights of the four nodes around each x."""
    index = np.clip(np.searchsorted(nodes, x) - 2, 0, nodes.size - 4)[:, None] + np.arange(4)
    near = nodes[index]
    others = near[:, [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]]
    return index, ((x[:, None, None] - others) / (near[:, :, None] - others)).prod(axis=2)


def _interpolate(axes: Sequence[Array], values: Array, points: Sequence[Array]) -> Array:
    n = points[0].size
    index, weight = np.zeros((n, 1), dtype=int), np.ones((n, 1))
    for nodes, x in zip(axes, points, strict=True):
        near, near_weight = _stencil(nodes, x)
        index = (index[:, :, None] * nodes.size + near[:, None]).reshape(n, -1)
        weight = (weight[:, :, None] * near_weight[:, None]).reshape(n, -1)
    matrix = sparse.csr_array((weight.ravel(), index.ravel(), np.arange(n + 1) * index.shape[1]), (n, len(values)))
    return matrix @ values


@record("cubic-table")
class CubicTable(Node):
    """`log_values` has a row for each node of the grid, with the last axis running fastest."""

    arguments: tuple[Node, ...]
    logarithmic: tuple[bool, ...]
    axes: tuple[Array, ...]
    log_values: Array

    def __call__(self, theta: Array) -> Array:
        return self.at(np.hstack([argument(theta) for argument in self.arguments]))

    def at(self, values: Array) -> Array:
        points = [np.log(x) if log else x for x, log in zip(values.T, self.logarithmic, strict=True)]
        result = np.exp(_interpolate(self.axes, self.log_values, points))
        result[result < 2 * FLOOR] = 0
        return result

    def take(self, bins: Array) -> "CubicTable":
        return replace(self, log_values=np.ascontiguousarray(self.log_values[:, bins]))


def _logarithm(values: Array) -> Array:
    """NaN where the value is negative, which no table survives."""
    return np.log(np.where(values < 0, np.nan, np.maximum(values, FLOOR)))


def _errors(guess: Array, truth: Array) -> Array:
    """The mean error over the bins that matter, or a tenth of the largest, since a line fills few bins."""
    trusted = ~(truth < np.maximum(TRUSTED, np.quantile(truth, 0.9, axis=1, keepdims=True) - DYNAMIC_RANGE))
    errors = np.where(trusted, np.abs(guess - truth), 0)
    return np.maximum(errors.sum(axis=1) / np.maximum(trusted.sum(axis=1), 1), errors.max(axis=1) / 10)


def _adapt_nodes(along: Function, lo: float, hi: float, tolerance: float) -> Array | None:
    nodes = np.linspace(lo, hi, 4)
    values = along(nodes)
    middles = (nodes[1:] + nodes[:-1]) / 2
    half_width = (hi - lo) / 6
    # A kink or a small jump never converges, but ever less of the prior lies near it.
    while middles.size and half_width > 1e-4 * (hi - lo):
        if nodes.size + middles.size > MAX_AXIS_NODES or not np.isfinite(values).all():
            return None
        truth = along(middles)
        errors = _errors(_interpolate([nodes], values, [middles]), truth)
        # Errors fall at best as the fourth power of the spacing, so a hopeless case can be told early.
        if middles.size >= 24 and 2 * ((errors / tolerance) ** 0.25).sum() > MAX_AXIS_NODES:
            return None
        # Each node multiplies the size of the table, so one that changes next to nothing is left out.
        rough, useful = middles[~(errors <= tolerance)], ~(errors <= tolerance / 16)
        order = np.argsort(nodes := np.concatenate([nodes, middles[useful]]))
        nodes, values = nodes[order], np.concatenate([values, truth[useful]])[order]
        half_width /= 2
        middles = np.concatenate([rough - half_width, rough + half_width])
    return nodes


def tabulate(function: Function, arguments: Sequence[Node], ranges: Array, examples: Array) -> CubicTable | None:
    """A table of `function` over `ranges` (parameters, 2) that reproduces it at `examples`, if a small one exists."""
    logarithmic = (ranges[:, 0] > 0) & (ranges[:, 1] > 4 * ranges[:, 0])
    limits = np.where(logarithmic[:, None], np.log(ranges), ranges)

    def at(points: Array) -> Array:
        return _logarithm(function(np.clip(np.where(logarithmic, np.exp(points), points), *ranges.T)))

    # The first try adapts each axis on one line through the middle, and the second on lines through two corners too.
    for tolerance, anchors in zip(TOLERANCES, ([0.5], [0.5, 0.05, 0.95]), strict=True):
        bases = limits[:, 0] + np.array(anchors if len(arguments) > 1 else [0.5])[:, None] * np.ptp(limits, axis=1)
        axes = []
        for axis, (lo, hi) in enumerate(limits):

            def along(x: Array, axis: int = axis, bases: Array = bases) -> Array:
                return np.hstack([at(np.where(np.arange(base.size) == axis, x[:, None], base)) for base in bases])

            if (nodes := _adapt_nodes(along, lo, hi, tolerance)) is None:
                return None
            axes.append(nodes)
        truth = _logarithm(function(examples))
        if np.prod([nodes.size for nodes in axes]) > min(MAX_NODES, MAX_CELLS / truth.shape[1]):
            return None
        log_values = at(np.array(list(itertools.product(*axes))))
        table = CubicTable(tuple(arguments), tuple(map(bool, logarithmic)), tuple(axes), log_values)
        if np.isfinite(log_values).all() and (_errors(_logarithm(table.at(examples)), truth) <= TOLERANCES[0]).all():
            return table
    return None
