"""A source's redshift and Galactic column: as given, or from the .z and .nh files beside its spectrum."""

from numbers import Real
from pathlib import Path
from typing import Any

from bxa_plus.agn.geometries import PARAMETERS
from bxa_plus.errors import InputError
from bxa_plus.priors import Prior, as_prior

# Real Galactic columns run from 4e19 to a few 1e22 cm⁻².
PLAUSIBLE_COLUMNS = (1e17, 1e24)


def galactic_column(given: float | None, spectrum: str) -> float:
    path = Path(f"{spectrum}.nh")
    if given is None and not path.is_file():
        raise InputError(
            f"The Galactic column is not known: give galactic_nh (--galactic-nh) in cm⁻², or write it in {path}."
        )
    column, source = (_number_in(path), str(path)) if given is None else (float(given), "galactic_nh")
    if column != 0 and not PLAUSIBLE_COLUMNS[0] <= column <= PLAUSIBLE_COLUMNS[1]:
        raise InputError(
            f"{source} is {column:g}, which is not a Galactic column in cm⁻². "
            "Write it in full, such as 8.8e19: not in units of 1e22, and not as a logarithm."
        )
    return column


def source_redshift(given: Any, spectrum: str) -> float | Prior:
    if given is None:
        path = Path(f"{spectrum}.z")
        given = _number_in(path) if path.is_file() else PARAMETERS["redshift"][0]
    if not isinstance(given, Real):
        return as_prior(given, "redshift")
    _, lo, hi = PARAMETERS["redshift"]
    if not lo <= float(given) <= hi:
        raise InputError(
            f"The redshift of {spectrum} is {given}: give one from {lo} to {hi}, or none to leave it free."
        )
    return float(given)


def _number_in(path: Path) -> float:
    try:
        return float(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} does not hold one number: write only the value in it.") from error
