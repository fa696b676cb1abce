"""The folder that a command writes to."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from bxa_plus.errors import InputError
from bxa_plus.storage.files import replacing

# What fit and calibrate write. A folder that holds any of it holds an earlier result.
PRODUCTS = (
    "comparison.h5",
    "calibration.h5",
    "evidences.ecsv",
    "confusion.*",
    "*-summary.ecsv",
    "*-spectrum.png",
    "*-corner.png",
    "*-components.png",
)


class Folder:
    """Refuses before any work is done. With no path, nothing is written or drawn."""

    def __init__(self, path: Path | None, overwrite: bool, products: tuple[str, ...] = PRODUCTS) -> None:
        self.path, self.overwrite = path, overwrite
        self._earlier = {file for pattern in products for file in path.glob(pattern)} if path else set()
        if self._earlier and not overwrite:
            raise InputError(f"{path} already holds results: choose another --out, or pass --overwrite.")
        existing = (
            next((folder for folder in (path, *path.absolute().parents) if folder.exists()), None) if path else None
        )
        if existing and not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"{existing} is not a folder that can be written to: choose another --out.")

    def save(self, name: str, result: Any) -> None:
        from bxa_plus.evidence.workers import is_follower

        if is_follower(result):
            self.path = None
        self._write(name, lambda path: result.save(path))

    def table(self, name: str, make: Callable[..., Any]) -> None:
        self._write(name, lambda path: make().write(path))

    def figure(self, name: str, draw: Callable[..., Any]) -> None:
        self._write(name, lambda path: draw().savefig(path, dpi=130))

    def finish(self) -> None:
        """Remove what an earlier run left and this one did not replace, so that the folder describes one run."""
        if self.path:
            for stale in self._earlier:
                stale.unlink(missing_ok=True)
            typer.echo(f"\nResults, tables and plots are in {self.path}")

    def _write(self, name: str, write: Callable[[Path], Any]) -> None:
        if self.path:
            with replacing(self.path / name, self.overwrite) as temporary:
                write(temporary)
            self._earlier.discard(self.path / name)
