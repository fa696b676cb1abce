"""Our batched components on a grid, for themselves or in place of one of Sherpa's or XSPEC's."""

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.models.absorption import Wabs
from bxa_plus.models.component import BatchedComponent, in_kev
from bxa_plus.models.continuum import ZPowerLaw
from bxa_plus.models.expression import Batched, Constant, Node, operation, single_precision
from bxa_plus.models.sherpa_component import Looped
from bxa_plus.models.table import TableModel
from bxa_plus.models.xspec_settings import XSPEC

AT_REST = Constant(0.0)


def batched(
    name: str,
    model: BatchedComponent,
    arguments: tuple[Node, ...],
    ranges: Array,
    edges: tuple[Array, ...],
    bins: Array,
    needed: Array,
) -> Batched:
    """One of our components on these bins, if it covers those that are `needed` over its arguments' `ranges`."""
    lo, hi = edges
    node = Batched(
        name, model.kernel(lo[bins], hi[bins]), arguments, np.array([[lo[needed].min()], [hi[needed].max()]])
    )
    model.check_coverage(node.band[0], node.band[1], ranges.tolist())
    return node


def equivalent(plain: Looped, ranges: Array, needed: Array) -> Node | None:
    component, arguments = plain.component, plain.arguments
    if len(plain.grid) != 2:
        return None
    lo, hi = edges = in_kev(*plain.grid) if component.module == XSPEC else plain.grid

    def ours(model: BatchedComponent, *values: Node) -> Node:
        return batched(plain.name, model, values, ranges, edges, plain.bins, needed)

    match component.module, component.class_name:
        case "sherpa.models.basic", "PowLaw1D" if component.integrate and (lo > 0).all() and (hi > lo).all():
            index, reference, amplitude = arguments
            at_one = operation("multiply", amplitude, operation("power", reference, index))
            return ours(ZPowerLaw(), index, AT_REST, at_one)
        case "sherpa.astro.xspec", "XSpowerlaw":
            return ours(ZPowerLaw(), arguments[0], AT_REST, arguments[1])
        case "sherpa.astro.xspec", "XSzpowerlw":
            return ours(ZPowerLaw(), *arguments)
        case "sherpa.astro.xspec", "XSwabs" | "XSzwabs":
            return operation(single_precision, ours(Wabs(), *(*arguments, AT_REST)[:2]))
        case "sherpa.astro.xspec", "XSTableModel":
            return ours(TableModel(component.model.filename, exponential=component.model.etable), *arguments)
    return None
