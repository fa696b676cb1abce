"""Our batched components that compute the same as one of Sherpa's or XSPEC's."""

from bxa_plus.arrays import Array
from bxa_plus.models.absorption import Wabs
from bxa_plus.models.component import BatchedComponent, in_kev
from bxa_plus.models.continuum import ZPowerLaw
from bxa_plus.models.expression import Batched, Constant, Node, operation, single_precision
from bxa_plus.models.sherpa_component import XSPEC, Looped
from bxa_plus.models.table import TableModel

AT_REST = Constant(0.0)


def equivalent(plain: Looped, ranges: Array) -> Node | None:
    component, arguments = plain.component, plain.arguments
    if len(plain.grid) != 2:
        return None
    edges = in_kev(*plain.grid) if component.module == XSPEC else plain.grid
    lo, hi = (edge[plain.bins] for edge in edges)

    def ours(model: BatchedComponent, *values: Node) -> Node:
        return Batched(plain.name, model.kernel(lo, hi), values)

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
            table = TableModel(component.model.filename, exponential=component.model.etable)
            table.check_coverage(lo, hi, [tuple(row) for row in ranges])
            return ours(table, *arguments)
    return None
