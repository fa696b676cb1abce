"""Reads the table-model files of OGIP memo 92-009. The spectra stay on disk."""

import hashlib
import math
import os
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.models.interpolation import ROUNDING, Axis, Grid

SCAN_BYTES = 8_000_000


class TableParameter(NamedTuple):
    name: str
    initial: float
    soft_limits: tuple[float, float]
    hard_limits: tuple[float, float]
    frozen: bool


@dataclass(frozen=True, eq=False)
class OgipTable:
    path: str
    checksum: str
    additive: bool
    has_escale: bool
    has_redshift: bool
    # LOELIMIT and HIELIMIT: a factor's value below and above the tabulated energies, if the file states it.
    below: float | None
    above: float | None
    # Those of the grid, then the additional ones.
    parameters: tuple[TableParameter, ...]
    grid: Grid
    edges: Array
    # The SPECTRA extension, and the names of its columns: INTPSPEC, then one for each additional parameter.
    spectra: np.memmap
    columns: tuple[str, ...]

    def is_below(self, energy: Array) -> Array:
        return energy < self.edges[0] * (1 - ROUNDING)

    def read(self, rows: Array) -> Array:
        """The spectra at these grid points, shaped (rows, columns, energies)."""
        return np.stack([self.spectra[name][rows].reshape(rows.size, -1) for name in self.columns], 1, dtype=float)


def open_table(path: str) -> OgipTable:
    """The table as it now is on disk. Each process reads a file once, and again if it has been written to."""
    try:
        status = os.stat(path)
        return read_version(path, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"The table {path} cannot be opened: {error.strerror}. Put a readable copy there.") from error


@lru_cache(32)
def read_version(path: str, size: int, version: tuple[int, ...]) -> OgipTable:
    with open(path, "rb") as file:
        if file.read(6) != b"SIMPLE":
            raise InputError(f"The table {path} is not a plain FITS file. If it is compressed, unpack it first.")
        file.seek(0)
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        # Astropy only warns of the damage that we refuse.
        with warnings.catch_warnings(action="ignore", category=AstropyWarning), fits.open(path) as hdus:
            return parse(path, checksum, size, hdus)
    except (OSError, KeyError, IndexError, TypeError, ValueError, fits.VerifyError) as error:
        raise unusable(path, str(error.args[0] if isinstance(error, KeyError) else error)) from error


def unusable(path: str, cause: str) -> InputError:
    return InputError(
        f"The table {path} is not a usable OGIP table model: {cause.rstrip('.')}. Download or write the file again."
    )


def parse(path: str, checksum: str, size: int, hdus: fits.HDUList) -> OgipTable:
    header = hdus[0].header
    if header.get("HDUCLAS1") != "XSPEC TABLE MODEL":
        raise ValueError("its HDUCLAS1 is not 'XSPEC TABLE MODEL'")
    if header.get("NXFLTEXP", 1) > 1:
        raise ValueError("it has several spectra for each grid point (NXFLTEXP), and only one is supported")
    for index, hdu in enumerate(hdus):
        needed = hdus.fileinfo(index)["datLoc"] + hdu.size
        if needed > size:
            raise ValueError(f"it is truncated, with {size} bytes of at least {needed}")

    rows, counts = hdus["PARAMETERS"].data, hdus["PARAMETERS"].header
    interpolated, additional = counts["NINTPARM"], counts["NADDPARM"]
    if len(rows) != interpolated + additional:
        raise ValueError(f"it lists {len(rows)} parameters, but NINTPARM + NADDPARM is {interpolated + additional}")
    grid = Grid(path, tuple(parse_axis(rows[i]) for i in range(interpolated)))
    edges = parse_edges(hdus["ENERGIES"].data)
    columns = ("INTPSPEC", *(f"ADDSP{i:03d}" for i in range(1, additional + 1)))
    return OgipTable(
        path=path,
        checksum=checksum,
        additive=flag(header["ADDMODEL"]),
        has_escale=flag(header.get("ESCALE", False)),
        has_redshift=flag(header["REDSHIFT"]),
        below=float(header["LOELIMIT"]) if "LOELIMIT" in header else None,
        above=float(header["HIELIMIT"]) if "HIELIMIT" in header else None,
        parameters=tuple(parse_parameter(row, i >= interpolated) for i, row in enumerate(rows)),
        grid=grid,
        edges=edges,
        spectra=map_spectra(path, hdus, columns, grid, edges.size - 1),
        columns=columns,
    )


def flag(value: Any) -> bool:
    """Some tables spell a logical keyword as text."""
    return str(value).strip().upper() in ("T", "TRUE", "1")


def as_written(value: Any) -> float:
    """0.1 for the single-precision 0.100000001, so that a user's 0.1 lies right on that node."""
    return float(str(value))


def parse_axis(row: Any) -> Axis:
    name, count = row["NAME"].strip(), row["NUMBVALS"]
    nodes = np.array([as_written(value) for value in np.atleast_1d(row["VALUE"])[:count]])
    if not (0 < count == nodes.size and np.isfinite(nodes).all() and (np.diff(nodes) > 0).all()):
        raise ValueError(f"the values of {name} are not {count} ascending numbers")
    if row["METHOD"] not in (0, 1):
        raise ValueError(f"the METHOD of {name} is neither 0 (linear) nor 1 (logarithmic)")
    return Axis(name, nodes, bool(row["METHOD"]))


def parse_parameter(row: Any, additional: bool) -> TableParameter:
    def span(*keys: str) -> tuple[float, float]:
        values = [convert(row[key]) for key in keys for convert in (float, as_written)]
        return min(values), max(values)

    soft, hard = span("BOTTOM", "TOP"), span("MINIMUM", "BOTTOM", "TOP", "MAXIMUM")
    initial = min(max(as_written(row["INITIAL"]), soft[0]), soft[1])
    return TableParameter(row["NAME"].strip(), initial, soft, hard, additional or bool(row["DELTA"] < 0))


def parse_edges(energies: Any) -> Array:
    lo, hi = energies["ENERG_LO"].astype(float), energies["ENERG_HI"].astype(float)
    edges = np.append(lo, hi[-1])
    widths = np.diff(edges)
    if not ((widths > 0).all() and (np.abs(edges[1:] - hi) <= 0.01 * widths + 1e-5 * hi).all()):
        raise ValueError("its energy bins are not ascending and contiguous")
    return edges


def map_spectra(path: str, hdus: fits.HDUList, columns: tuple[str, ...], grid: Grid, energies: int) -> np.memmap:
    hdu, points = hdus["SPECTRA"], math.prod(grid.shape)
    if hdu.header["NAXIS2"] != points:
        raise ValueError(f"it has {hdu.header['NAXIS2']} spectra for {points} grid points")
    layout = hdu.columns.dtype.newbyteorder(">")
    layout.names = tuple(name.upper() for name in layout.names)
    if layout.itemsize != hdu.header["NAXIS1"]:
        raise ValueError("the columns of SPECTRA do not add up to its width")
    for name, length in {"PARAMVAL": len(grid.axes), **dict.fromkeys(columns, energies)}.items():
        plain = layout[name].base.kind == "f" and hdu.columns[name].bscale in (None, 1) and not hdu.columns[name].bzero
        if not plain or math.prod(layout[name].shape) != length:
            raise ValueError(f"its column {name} does not hold {length} unscaled floating-point numbers in each row")
    return np.memmap(path, layout, "r", hdus.fileinfo(hdus.index_of("SPECTRA"))["datLoc"], (points,))


def check_spectra(table: OgipTable) -> None:
    """Refuse spectra that are not finite or not in the grid's order. This reads the whole file, a piece at a time."""
    layout, count = table.spectra.dtype, len(table.spectra)
    step = max(1, SCAN_BYTES // layout.itemsize)
    for start in range(0, count, step):
        rows = np.arange(start, min(start + step, count))
        piece = np.fromfile(table.path, layout, rows.size, offset=table.spectra.offset + start * layout.itemsize)
        for name in table.columns:
            finite = np.isfinite(piece[name]).reshape(rows.size, -1).all(axis=1)
            if not finite.all():
                raise unusable(table.path, f"{name} is not finite in row {rows[finite.argmin()] + 1}")
        labels = piece["PARAMVAL"].reshape(rows.size, -1).T
        for axis, label, node in zip(table.grid.axes, labels, np.unravel_index(rows, table.grid.shape), strict=True):
            misplaced = np.searchsorted((axis.nodes[:-1] + axis.nodes[1:]) / 2, label) != node
            if misplaced.any():
                raise unusable(table.path, f"{axis.name} is out of the grid's order in row {rows[misplaced][0] + 1}")
