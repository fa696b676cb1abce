"""OGIP table models as Sherpa components."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np
from sherpa.models.model import ArithmeticModel
from sherpa.models.parameter import Parameter

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.models.component import BatchedComponent, Value
from bxa_plus.models.interpolation import ROUNDING
from bxa_plus.models.ogip import OgipTable, check_spectra, open_table
from bxa_plus.models.parameters import norm_parameter, redshift_parameter
from bxa_plus.models.table_sampling import FixedFrame, in_own_frames, spectrum_cache
from bxa_plus.storage.records import frozen_copy, record

T = TypeVar("T")


def open_unchanged(path: str, checksum: str) -> OgipTable:
    table = open_table(path)
    if table.checksum != checksum:
        raise InputError(
            f"The table {path} has changed since this model was made. Restore the file, or load it and fit again."
        )
    return table


@record("table-kernel")
class TableKernel:
    path: str
    checksum: str
    exponential: bool
    lo: Array
    hi: Array

    @cached_property
    def _table(self) -> OgipTable:
        return open_unchanged(self.path, self.checksum)

    @cached_property
    def _in_fixed_frame(self) -> Callable[[float], FixedFrame]:
        return lru_cache(2)(partial(FixedFrame, self._table, self.lo, self.hi))

    @cached_property
    def _in_own_frames(self) -> Callable[[Array, Sequence[Value]], Array]:
        return partial(in_own_frames, self._table, spectrum_cache(self._table), self.lo, self.hi)

    def __call__(self, *values: Value) -> Array:
        table = self._table
        own, escale, redshift, norm = split_values(table, values, 1.0, 0.0)
        stretch = (1.0 + redshift) / escale
        if isinstance(stretch, np.ndarray):
            result = self._in_own_frames(stretch, own)
        else:
            result = self._in_fixed_frame(stretch)(own)
        if table.additive:
            # Photons arrive more slowly by 1 + z, which a mere change of energy scale does not do.
            return result * (norm / (1.0 + redshift))
        if self.exponential:
            result = np.exp(-result)
        # XSPEC's values for a file that states none.
        default = 0.0 if self.exponential else 1.0
        np.copyto(result, default if table.below is None else table.below, where=table.is_below(self.lo * stretch))
        np.copyto(result, default if table.above is None else table.above, where=self.lo * stretch >= table.edges[-1])
        return result

    def take(self, bins: Array) -> "TableKernel":
        return TableKernel(self.path, self.checksum, self.exponential, self.lo[bins], self.hi[bins])


def split_values(table: OgipTable, values: Sequence[T], one: T, zero: T) -> tuple[Sequence[T], T, T, T]:
    """The table's own parameters, Escale, redshift and norm, with `one` or `zero` for those that it lacks."""
    rest = iter(values[len(table.parameters) :])
    escale = next(rest) if table.has_escale else one
    redshift = next(rest) if table.has_redshift else zero
    return values[: len(table.parameters)], escale, redshift, next(rest, one)


class TableModel(BatchedComponent):
    """An additive, multiplicative or exponential table model, with the parameters of Sherpa's load_xstable_model.

    The file says whether it is additive. If it is not, `exponential` reads it as optical depths (XSPEC's etable).
    A stored result passes the `checksum` that the file had.
    """

    def __init__(
        self, path: str | os.PathLike[str], name: str = "table", exponential: bool = False, checksum: str | None = None
    ) -> None:
        path = os.path.abspath(os.path.expanduser(path))
        table = open_table(path) if checksum is None else open_unchanged(path, checksum)
        if exponential and table.additive:
            raise InputError(f"The table {table.path} is additive (ADDMODEL), so load it without exponential=True.")
        check_spectra(table)
        self._path, self._checksum, self._exponential = table.path, table.checksum, exponential

        pars = sherpa_parameters(table, name)
        # A parameter whose name is taken is still in `pars`. As in Sherpa, the later of two namesakes wins.
        taken = set(dir(ArithmeticModel(name))) | set(dir(self))
        for par in {par.name.lower(): par for par in pars if par.name not in taken}.values():
            setattr(self, par.name, par)
        super().__init__(name, pars)

    def settings(self) -> dict[str, Any]:
        return {"path": self._path, "exponential": self._exponential, "checksum": self._checksum}

    def kernel(self, lo: Array, hi: Array) -> TableKernel:
        # XSPEC rounds the edges so, which shows beside a narrow line. Those of a response are single precision already.
        lo, hi = lo.astype(np.float32), hi.astype(np.float32)
        return TableKernel(self._path, self._checksum, self._exponential, frozen_copy(lo), frozen_copy(hi))

    def check_coverage(self, lo: Array, hi: Array, ranges: Sequence[tuple[float, float]]) -> None:
        table = open_unchanged(self._path, self._checksum)
        own, escale, redshift, _ = split_values(table, ranges, (1.0, 1.0), (0.0, 0.0))
        table.grid.check_ranges(own[: len(table.grid.axes)])
        lowest = lo.min(initial=np.inf) * (1 + redshift[0]) / escale[1]
        highest = hi.max(initial=0.0) * (1 + redshift[1]) / escale[0]
        too_low = table.is_below(lowest) and (table.additive or table.below is None)
        too_high = highest > table.edges[-1] * (1 + ROUNDING) and (table.additive or table.above is None)
        if too_low or too_high:
            raise InputError(
                f"The table {table.path} covers {table.edges[0]:.6g} to {table.edges[-1]:.6g} keV, but {self.name} is "
                f"needed from {lowest:.6g} to {highest:.6g} keV in the table's frame. Notice a narrower band, narrow "
                "the range of any redshift or energy scale, or use a wider table."
            )


def sherpa_parameters(table: OgipTable, model_name: str) -> list[Parameter]:
    pars = [
        Parameter(
            model_name,
            re.sub(r"\W", "_", par.name.lower()),
            par.initial,
            *par.soft_limits,
            *par.hard_limits,
            frozen=par.frozen,
        )
        for par in table.parameters
    ]
    if table.has_escale:
        pars.append(Parameter(model_name, "Escale", 1.0, 1e-5, 100.0, 1e-5, 100.0, frozen=True))
    if table.has_redshift:
        pars.append(redshift_parameter(model_name))
    if table.additive:
        pars.append(norm_parameter(model_name))
    return pars
