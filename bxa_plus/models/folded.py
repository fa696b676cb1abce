"""A response inside an expression, for models that are not linear in the counts that it gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bxa_plus.arrays import Array
from bxa_plus.likelihood.folding import Term
from bxa_plus.likelihood.protocols import Leaf
from bxa_plus.models.expression import Node
from bxa_plus.storage.records import record


@record("folded")
class Folded(Node):
    term: Term

    def __call__(self, theta: Array) -> Array:
        return self.term(theta)

    def take(self, bins: Array) -> Node:
        return Folded(replace(self.term, matrix=self.term.matrix[bins]))

    def leaves(self) -> Sequence[Any]:
        return self.term.expression.leaves()

    def without(self, shortcuts: Sequence[Leaf]) -> Node:
        return Folded(self.term.with_expression(self.term.expression.without(shortcuts)))
