"""Arithmetic on parameters and components, for a whole batch of parameter sets at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from bxa_plus.arrays import Array
from bxa_plus.likelihood.protocols import Leaf
from bxa_plus.storage.records import frozen_copy, record

DEEPEST = -500.0


class Node:
    """Part of an expression. It gives a float, a column (n, 1), a row (bins,) or a block (n, bins)."""

    def __call__(self, theta: Array) -> Any:
        raise NotImplementedError

    def mapped(self, change: Callable[["Node"], "Node"]) -> "Node":
        """The same node with `change` applied to each operand."""
        return self

    def take(self, bins: Array) -> "Node":
        return self.mapped(lambda operand: operand.take(bins))

    def on_bins(self, lo: Array, hi: Array) -> "Node | None":
        return None

    def leaves(self) -> Sequence[Any]:
        return ()

    def without(self, shortcuts: Sequence[Leaf]) -> "Node":
        return self.mapped(lambda operand: operand.without(shortcuts))


@record("constant")
class Constant(Node):
    value: float | Array

    def __call__(self, theta: Array) -> float | Array:
        return self.value

    def take(self, bins: Array) -> Node:
        return Constant(self.value[bins]) if isinstance(self.value, np.ndarray) else self

    def on_bins(self, lo: Array, hi: Array) -> Node | None:
        return None if isinstance(self.value, np.ndarray) else self


def constant(value: Any) -> Constant:
    return Constant(frozen_copy(np.ravel(value)) if np.size(value) > 1 else float(np.ravel(value)[0]))


@record("free")
class Free(Node):
    column: int

    def __call__(self, theta: Array) -> Array:
        return theta[:, self.column, None]

    def on_bins(self, lo: Array, hi: Array) -> Node:
        return self


def single_precision(values: Array) -> Array:
    """Round as XSPEC does. Its deep absorption is exactly zero, which Sherpa's statistics treat specially."""
    return np.asarray(values, dtype=np.float32).astype(float)


def transmission(column: Any, depth: Array) -> Array:
    """exp(−column × depth), which is many times slower where it underflows."""
    exponent = np.asarray(-column * depth)
    return np.exp(np.maximum(exponent, DEEPEST, out=exponent), out=exponent)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: function for module in (special, np) for name, function in vars(module).items() if type(function) is np.ufunc
} | {"single_precision": single_precision, "transmission": transmission}


@record("operation")
class Operation(Node):
    """`function` is a name in FUNCTIONS, or else a user's ufunc."""

    function: Any
    operands: tuple[Node, ...]

    def __call__(self, theta: Array) -> Any:
        function = FUNCTIONS[self.function] if isinstance(self.function, str) else self.function
        return function(*[operand(theta) for operand in self.operands])

    def mapped(self, change: Callable[[Node], Node]) -> Node:
        return operation(self.function, *map(change, self.operands))

    def on_bins(self, lo: Array, hi: Array) -> Node | None:
        operands = [moved for operand in self.operands if (moved := operand.on_bins(lo, hi)) is not None]
        return operation(self.function, *operands) if len(operands) == len(self.operands) else None

    def leaves(self) -> Sequence[Any]:
        return [leaf for operand in self.operands for leaf in operand.leaves()]


def operation(function: Any, *operands: Node) -> Node:
    """An operation, worked out now if nothing in it is free."""
    name = getattr(function, "__name__", "")
    node = Operation(name if FUNCTIONS.get(name) is function else function, operands)
    if all(isinstance(operand, Constant) for operand in operands):
        return constant(node(np.empty((0, 0))))
    return node


def operands_of(node: Node, function: str) -> list[Node]:
    """The terms of a sum or the factors of a product, however they are bracketed."""
    if isinstance(node, Operation) and node.function == function:
        return [part for operand in node.operands for part in operands_of(operand, function)]
    return [node]


def combined(function: str, operands: Sequence[Node]) -> Node:
    result = operands[0]
    for operand in operands[1:]:
        result = operation(function, result, operand)
    return result


def columns(arguments: Sequence[Node], theta: Array) -> Array:
    """The values of a component's parameters, shaped (n, parameters)."""
    values = np.empty((len(theta), len(arguments)))
    for index, argument in enumerate(arguments):
        values[:, index : index + 1] = argument(theta)
    return values


class Evaluated(Node):
    """A component on a grid."""

    is_shortcut = False
    is_looped = False

    def leaves(self) -> Sequence[Any]:
        return (self,)


@record("batched-component")
class Batched(Evaluated):
    """`band` holds the lowest and the highest energy that the component must cover, shaped (2, 1)."""

    name: str
    kernel: Any
    arguments: tuple[Node, ...]
    band: Array

    method = "batched"

    def __call__(self, theta: Array) -> Array:
        return self.kernel(*[argument(theta) for argument in self.arguments])

    def take(self, bins: Array) -> Node:
        return replace(self, kernel=self.kernel.take(bins))

    def on_bins(self, lo: Array, hi: Array) -> Node:
        return replace(self, kernel=replace(self.kernel, lo=lo, hi=hi))
