"""The tables that selection returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bxa_plus.selection.fitted import Fitted

if TYPE_CHECKING:
    from astropy.table import Table


def table_of(columns: Mapping[str, Any], results: Iterable[Fitted] = (), **meta: Any) -> "Table":
    """NaN becomes a masked cell. A doubt about any of `results` marks the whole table and every row.

    A row without a number is not reliable either, but casts no doubt on the table.
    """
    from astropy.table import MaskedColumn, Table

    results = list(results)
    sound = not any(result.evidence.doubts for result in results)
    table = Table(dict(columns), meta=meta)
    for name in table.colnames:
        if table[name].dtype.kind == "f":
            if (missing := np.isnan(table[name])).any():
                table[name] = MaskedColumn(table[name], mask=missing)
            table[name].format = ".2g" if name.endswith("error") else ".6g"
    if results:
        table["reliable"] = np.full(len(table), sound) & np.asarray(columns.get("reliable", True), dtype=bool)
        table.meta["reliable"] = sound and bool(table["reliable"].all())
        for name in {"value", "log_bayes_factor"} & set(table.colnames):
            table["reliable"] &= ~np.ma.getmaskarray(table[name])
        table.meta["profile_likelihood"] = any(result.problem.likelihood.is_profile for result in results)
    return table


def table_of_rows(names: str, rows: Sequence[Sequence[Any]], results: Iterable[Fitted] = (), **meta: Any) -> "Table":
    """`names` holds the column names, separated by spaces."""
    return table_of({name: [row[i] for row in rows] for i, name in enumerate(names.split())}, results, **meta)
