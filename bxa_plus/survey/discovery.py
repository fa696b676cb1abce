"""Find the source spectra in a folder, or among the files that match a pattern."""

import glob
import itertools
import os
import warnings
from pathlib import Path

from astropy.io import fits

from bxa_plus.errors import InputError

SUFFIXES = (".pi", ".pha", ".fak", ".ftz", ".fits", ".fit")


def is_folder_or_pattern(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    return Path(given).is_dir() or (glob.has_magic(os.fspath(given)) and not Path(given).exists())


def find_spectra(given: str | os.PathLike[str]) -> tuple[Path, list[str]]:
    """A folder and the spectra relative to it. Backgrounds and responses are left out."""
    path = Path(given)
    if path.is_dir():
        base, files = path, [file for file in path.iterdir() if _is_named_like_a_spectrum(file)]
    else:
        base = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), path.parts))
        files = [Path(name) for name in glob.glob(os.fspath(path), recursive=True)]
    spectra, backgrounds = [], set()
    for file in sorted(filter(Path.is_file, files)):
        try:
            with warnings.catch_warnings(action="ignore"):
                header = fits.getheader(file, 1)
        except Exception:
            # A damaged spectrum must fail in its row, not vanish.
            spectra += [file] * _is_named_like_a_spectrum(file)
            continue
        if "SPECTRUM" in (header.get("EXTNAME"), header.get("HDUCLAS1")) and header.get("HDUCLAS2") != "BKG":
            spectra.append(file)
            named = {os.path.abspath(f"{file.parent / str(header.get('BACKFILE'))}{end}") for end in ("", ".gz")}
            backgrounds |= named - {os.path.abspath(file)}
    if not (
        found := [file.relative_to(base).as_posix() for file in spectra if os.path.abspath(file) not in backgrounds]
    ):
        raise InputError(f"{given} holds no source spectrum: check the path, or list the spectra in a table.")
    return base, found


def _is_named_like_a_spectrum(file: Path) -> bool:
    return not file.name.startswith(".") and file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
