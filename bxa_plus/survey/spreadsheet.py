"""Tables as spreadsheets save them: delimited text, with the header anywhere near the top."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError

DELIMITERS = (",", ";", "\t")
HEADER_WITHIN = 50
BLANKS = ("", "nan")
# A leading zero or a long row of digits marks an identifier, which must stay as typed.
WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,14})")
DECIMAL = re.compile(r"[+-]?((0|[1-9]\d{0,14})([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def column_key(name: str) -> str:
    """`Galactic NH (cm-2)` is the column `galactic_nh`."""
    return re.sub(r"[\s-]+", "_", re.sub(r"[(\[].*[)\]]\s*$", "", name).strip("# \t").strip().lower())


def read_delimited(path: Path, is_header: Callable[[list[str]], bool], header_hint: str) -> dict[str, list[str]]:
    """Each column as text. `is_header` gets the keys of a line's cells."""
    try:
        lines = io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="").readlines()
        start, delimiter = _header_of(lines, is_header) or (None, "")
        if start is None:
            raise InputError(f"{path} has no header {header_hint}, with commas, semicolons or tabs between the names.")
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header, rows = [cell.strip() for cell in next(reader)], []
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
                continue
            if any(cells[len(header) :]) or (len(cells) > len(header) and _splits_a_number(cells, delimiter)):
                raise InputError(
                    f"Line {start + reader.line_num} of {path} has {len(cells)} cells, but the header has "
                    f"{len(header)}: put quotes around any value that holds a {delimiter!r}, and use decimal points."
                )
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} cannot be read as a table ({error}): check its quotes, and save it as CSV UTF-8."
        ) from error
    columns: dict[str, list[str]] = {}
    for number, name in enumerate(header):
        cells = [row[number] for row in rows]
        if name in columns:
            raise InputError(f"{path} has two columns named {name!r}: rename one.")
        if name or any(cells):
            columns[name.lstrip("# ") or f"column_{number + 1}"] = cells
    return columns


def _header_of(lines: Sequence[str], is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    found = [
        (sum(map(bool, cells)), -number, -DELIMITERS.index(delimiter))
        for number, line in enumerate(lines[:HEADER_WITHIN])
        for delimiter in DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if is_header([column_key(cell) for cell in cells])
    ]
    # A title may hold a column's name too, but it has fewer cells.
    return (-max(found)[1], DELIMITERS[-max(found)[2]]) if found else None


def _splits_a_number(cells: Sequence[str], delimiter: str) -> bool:
    return delimiter == "," and any(WHOLE.fullmatch(a) and b.isdigit() for a, b in itertools.pairwise(cells))


def as_number(text: str) -> float:
    """For quantities that are never in the thousands, where a comma can only be a decimal one."""
    return float(text.replace(",", ".").replace("−", "-"))


def typed(cells: Sequence[str]) -> Array:
    """Numbers if every cell is plainly a number or blank, and else the text."""
    filled = [cell.replace("−", "-") for cell in cells if cell.lower() not in BLANKS]
    if filled and len(filled) == len(cells) and all(map(WHOLE.fullmatch, filled)):
        return np.array(filled, dtype=np.int64)
    commas = [cell for cell in filled if "," in cell]
    ambiguous = commas and (all(map(THOUSANDS.fullmatch, commas)) or any("." in cell for cell in filled))
    if filled and not ambiguous and all(map(DECIMAL.fullmatch, filled)):
        return np.array([as_number(cell or "nan") for cell in cells])
    return np.array(cells, dtype=str)
