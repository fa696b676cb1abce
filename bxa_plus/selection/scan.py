"""Curves and maps of a Bayes factor over a class of priors."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.selection.fitted import generator, priors_of_each
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.prior_class import evidences_under
from bxa_plus.selection.tables import table_of

if TYPE_CHECKING:
    from astropy.table import Table

MAX_MEMBERS = 10_000
COLUMNS = ("log_bayes_factor", "log_bayes_factor_error", "reliable")


def log_bayes_factors(
    pair: Pair, members: Sequence[Mapping[Any, Any]], rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """ln B10, its error and its reliability under each set of priors. A shared prior changes in both models."""
    split = [priors_of_each(pair.by_name, member) for member in members]
    first, second = (
        evidences_under(result, [each[name] for each in split], rng) for name, result in pair.by_name.items()
    )
    return (
        first.log_evidence - second.log_evidence,
        np.hypot(first.error, second.error),
        first.reliable & second.reliable,
    )


def scan_table(
    pair: Pair, priors: Callable[..., Mapping[Any, Any]], axes: Mapping[str, Any], seed: int | None
) -> "Table":
    if not (callable(priors) and isinstance(axes, Mapping) and 1 <= len(axes) <= 2) or set(axes) & set(COLUMNS):
        raise InputError(
            "A scan needs a function that returns priors, and one or two named axes, as in "
            "prior_scan(lambda limit: {'strength': Uniform(0, limit)}, {'limit': [5, 10, 20]})."
        )
    values = {str(name): np.asarray(axis, dtype=float) for name, axis in axes.items()}
    for name, axis in values.items():
        if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all() or np.unique(axis).size < axis.size:
            raise InputError(f"The axis {name!r} must be a list of different, finite numbers.")
    if (size := np.prod([axis.size for axis in values.values()])) > MAX_MEMBERS:
        raise InputError(f"A scan of {size} priors exceeds the limit of {MAX_MEMBERS}: use coarser axes.")
    points = list(itertools.product(*(axis.tolist() for axis in values.values())))
    found = log_bayes_factors(pair, [priors(*point) for point in points], generator(seed, pair.alternative))
    columns = dict(zip([*values, *COLUMNS], [*np.transpose(points), *found], strict=True))
    return table_of(columns, pair.both, **pair.meta, axes=list(values))
