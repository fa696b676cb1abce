"""A model as an expression of components that are not yet on any grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.likelihood.problem import prior_draws
from bxa_plus.models.component import BatchedComponent, in_kev
from bxa_plus.models.equivalents import batched, equivalent
from bxa_plus.models.expression import Node, Operation, columns, constant
from bxa_plus.models.sherpa_component import Grid, Looped, SherpaComponent
from bxa_plus.models.shortcuts import Shortcut, with_shortcut
from bxa_plus.priors import JointPrior, Prior
from bxa_plus.storage.records import record

# Ranges of parameters reach this many standard deviations into an unbounded prior.
REACH = 8.0


@record("component")
class Component(Node):
    sherpa: SherpaComponent
    arguments: tuple[Node, ...]

    def leaves(self) -> Sequence[Any]:
        return (self,)

    def ranges(self, extreme: Array) -> Array:
        """The lowest and highest value of each argument at these parameter sets."""
        values = columns(self.arguments, extreme)
        ranges = np.column_stack([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
        limits = np.array([(p.hard_min, p.hard_max) for p in self.sherpa.model.pars]).reshape(-1, 2)
        return np.where(ranges[:, 1:] > ranges[:, :1], np.clip(ranges, limits[:, :1], limits[:, 1:]), ranges)


def extreme_draws(priors: Sequence[Prior], reach: float) -> Array:
    """Parameter sets at random corners of the prior, and inside it."""
    ends = JointPrior(priors).from_normal(np.outer([-reach, reach], np.ones(len(priors))))
    # An end that is all but reached is taken exactly, since zero is not a small positive number.
    support = np.array([prior.support() for prior in priors], dtype=float).reshape(-1, 2).T
    ends = np.where(np.abs(ends - support) < 1e-5 * (ends[1] - ends[0]), support, ends)
    corners = np.where(np.random.default_rng(0).random((256, len(priors))) < 0.5, *ends)
    return np.vstack([corners, prior_draws(priors, 256)])


class Gridder:
    """Puts recipes on grids. `inside` and `extreme` are typical and outermost parameter sets."""

    def __init__(self, inside: Array, extreme: Array) -> None:
        self.inside, self.extreme = inside, extreme
        self._done: dict[tuple[Any, ...], Node] = {}

    def __call__(self, recipe: Node, grid: Grid, bins: Array, needed: Array | None = None) -> Node:
        """The recipe on these bins of the grid. Tables must cover those that are `needed`, by default all."""
        if isinstance(recipe, Operation):
            return recipe.mapped(lambda operand: self(operand, grid, bins, needed))
        if not isinstance(recipe, Component):
            return recipe.take(bins)
        needed = bins if needed is None else needed
        key = recipe, bins.tobytes(), needed.tobytes(), *(edges.tobytes() for edges in grid)
        if key not in self._done:
            self._done[key] = self._place(recipe, grid, bins, needed)
        return self._done[key]

    def _place(self, recipe: Component, grid: Grid, bins: Array, needed: Array) -> Node:
        model, ranges = recipe.sherpa.model, recipe.ranges(self.extreme)
        plain, is_frozen = Looped(recipe.sherpa, recipe.arguments, grid, bins), (ranges[:, 0] == ranges[:, 1]).all()
        node: Node = plain
        if isinstance(model, BatchedComponent) and len(grid) == 2:
            node = batched(plain.name, model, recipe.arguments, ranges, in_kev(*grid), bins, needed)
        elif (known := equivalent(plain, ranges, needed)) is not None and not is_frozen:
            node = Shortcut(known, plain, ranges, "our batched equivalent")
        elif not is_frozen:
            node = with_shortcut(plain, ranges, self.inside)
        return constant(node(self.inside[:1])) if is_frozen else node
