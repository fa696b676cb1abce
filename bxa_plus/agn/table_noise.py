"""When the Monte Carlo noise of the shipped tables is large enough to move an evidence."""

from collections.abc import Callable, Sequence

import numpy as np

from bxa_plus.agn.parts import counts_by_part
from bxa_plus.agn.viewing import DEFAULT_OPENING, EDGE_ON, line_of_sight_column
from bxa_plus.arrays import Array
from bxa_plus.likelihood.folding import FoldedModel

# The measured loss of ln L for each count from the table, above each log N_H. docs/agn-physics.md has the figures.
DEFAULT_VIEW_LOSS = ((24.3, 0.15 / 3000),)
OTHER_VIEW_LOSS = ((24.0, 0.32 / 3000), (24.6, 1.0 / 3000))
# At this loss, ln L scatters by 1.
MAX_LOSS = 0.5


def table_doubts(
    obscurer: str, value_of: Callable[[str], Array], model: FoldedModel, parts: Sequence[str], theta: Array
) -> tuple[str, ...]:
    """`value_of` gives a parameter at the posterior draws `theta`."""
    column, is_default = value_of("log_nh"), np.ones(len(theta), dtype=bool)
    if obscurer == "torus":
        opening, inclination = value_of("opening"), value_of("inclination")
        column = line_of_sight_column(column, opening, inclination)
        is_default = (opening == DEFAULT_OPENING) & (inclination == EDGE_ON)
    per_count = np.zeros(len(theta))
    for view, losses in ((is_default, DEFAULT_VIEW_LOSS), (~is_default, OTHER_VIEW_LOSS)):
        for threshold, loss in losses:
            per_count[view & (column > threshold)] = loss
    if not per_count.any():
        return ()
    counts = next(iter(counts_by_part(model, parts, theta).values())).sum(axis=1)
    if (loss := float(np.mean(per_count * counts))) <= MAX_LOSS:
        return ()
    return (
        f"this Compton-thick spectrum has so many counts that the Monte Carlo noise of the {obscurer} table may move "
        f"ln Z by {np.sqrt(2 * loss):.1f}; use a published table",
    )
