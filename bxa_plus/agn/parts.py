"""The counts that each part of an AGN model gives."""

from collections.abc import Sequence

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.likelihood.folding import FoldedModel
from bxa_plus.models.expression import Node, operands_of


def counts_by_part(model: FoldedModel, parts: Sequence[str], theta: Array) -> dict[str, Array]:
    """Each is shaped (n, bins), and they add up to the model."""
    counts: dict[str, Array] = {}
    for term in model.terms:
        assert isinstance(term.expression, Node)
        summands = operands_of(term.expression, "add")
        # Leading parts without a free parameter have been added up already.
        merged = len(parts) - len(summands) + 1
        for name, summand in zip(["+".join(parts[:merged]), *parts[merged:]], summands, strict=True):
            total = counts.setdefault(name, np.zeros((len(theta), model.bins)))
            total[:, term.bins] += term.with_expression(summand)(theta)
    return counts
