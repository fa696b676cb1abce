"""Load a spectrum from its files, without touching Sherpa's session."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sherpa.astro import io
from sherpa.astro.data import DataPHA
from sherpa.utils.logging import SherpaVerbosity

from bxa_plus.errors import InputError
from bxa_plus.session.dataset import BAD_QUALITY, Dataset

FilePath = str | os.PathLike[str]

# By the start of TELESCOP and INSTRUME, in keV.
BANDS = {
    ("CHANDRA", ""): (0.5, 8.0),
    ("AXAF", ""): (0.5, 8.0),
    ("XMM", "E"): (0.5, 8.0),
    ("SWIFT", "XRT"): (0.3, 10.0),
    ("EROSITA", ""): (0.2, 8.0),
    ("NUSTAR", ""): (3.0, 78.0),
}


def load_spectrum(
    path: FilePath,
    background: FilePath | None = None,
    arf: FilePath | None = None,
    rmf: FilePath | None = None,
    emin: float | None = None,
    emax: float | None = None,
    label: str = "1",
    needs_background: bool = True,
) -> Dataset:
    """Files that are not given come from the header. Bad channels are dropped and grouping is undone."""
    data = _read(io.read_pha, path, "spectrum")
    if not isinstance(data, DataPHA):
        raise InputError(f"{path} holds {len(data)} spectra: load it in Sherpa and use the Python interface.")
    if background is not None:
        for background_id in list(data.background_ids):
            data.delete_background(background_id)
        data.set_background(_read(lambda name: io.read_pha(name, use_background=True), background, "background"))
    if arf is not None:
        data.set_arf(_read(io.read_arf, arf, "ARF"))
    if rmf is not None:
        data.set_rmf(_read(io.read_rmf, rmf, "RMF"))
    found = {
        "BACKFILE": data.background_ids or not needs_background,
        "ANCRFILE": data.get_arf(),
        "RESPFILE": data.get_rmf(),
    }
    _refuse_missing_files(path, [keyword for keyword, loaded in found.items() if not loaded])

    data.grouped = False
    dataset = Dataset(data, label)
    dataset.require_response()
    _refuse_several_matrices(data.get_rmf())
    lo, hi = band_of(data, emin, emax)
    data.units = "energy"
    data.notice(lo, hi)
    if data.quality is not None:
        data.mask = data.mask & ~np.isin(data.quality, BAD_QUALITY)
    if not np.any(data.mask):
        raise InputError(f"{path} has no good channel from {lo:g} to {hi:g} keV: choose another --emin and --emax.")
    return dataset


def band_of(data: DataPHA, emin: float | None, emax: float | None) -> tuple[float, float]:
    telescope, instrument = (str(data.header.get(key, "")).strip().upper() for key in ("TELESCOP", "INSTRUME"))
    known = [
        band for names, band in BANDS.items() if telescope.startswith(names[0]) and instrument.startswith(names[1])
    ]
    if not known and (emin is None or emax is None):
        raise InputError(
            f"There is no default band for {data.name} ({telescope} {instrument}): give --emin and --emax."
        )
    lo, hi = known[0][0] if emin is None else emin, known[0][1] if emax is None else emax
    if not 0 <= lo < hi:
        raise InputError(f"The band from {lo:g} to {hi:g} keV is empty: give an --emin below --emax.")
    return lo, hi


def _read(reader: Callable[[str], Any], path: FilePath, kind: str) -> Any:
    if not Path(path).is_file():
        raise InputError(f"The {kind} {path} does not exist: check the path.")
    # Sherpa narrates what it reads and skips what it cannot. We check the outcome instead.
    with SherpaVerbosity("ERROR"), warnings.catch_warnings(action="ignore"):
        try:
            return reader(os.fspath(path))
        except Exception as error:
            raise InputError(f"{path} cannot be read as an OGIP {kind} ({error}): check or remake the file.") from error


def _refuse_missing_files(path: FilePath, keywords: list[str]) -> None:
    """Going on without a file that the header names would give a wrong answer."""
    from astropy.io import fits

    options = {"BACKFILE": "--background-file", "ANCRFILE": "--arf", "RESPFILE": "--rmf"}
    header = fits.getheader(path, 1) if keywords else {}
    for keyword in keywords:
        if (name := str(header.get(keyword, "")).strip()).lower() not in ("", "none"):
            raise InputError(
                f"{path} names {name} as its {keyword}, which is missing or unreadable: "
                f"put it beside the spectrum, or give {options[keyword]}."
            )


def _refuse_several_matrices(rmf: Any) -> None:
    from astropy.io import fits

    if rmf is not None:
        with fits.open(rmf.name) as file:
            if (count := sum(hdu.name in ("MATRIX", "SPECRESP MATRIX") for hdu in file)) > 1:
                raise InputError(
                    f"The RMF {rmf.name} holds {count} matrices, of which Sherpa reads only the first: "
                    "make a response with a single matrix."
                )
