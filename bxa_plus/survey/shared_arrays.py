"""Responses and other large arrays, each stored once under the checksum of its content."""

import functools
import re
from pathlib import Path
from typing import Any

from bxa_plus.errors import InputError
from bxa_plus.storage import hdf5
from bxa_plus.storage.fingerprint import fingerprint
from bxa_plus.storage.records import record


@record("shared-array")
class Shared:
    checksum: str


class SharedArrays:
    """Workers that store the same array at once write the same bytes, and each file appears whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stored: set[str] = set()
        self.get = functools.lru_cache(8)(self._read)

    def put(self, array: Any) -> Shared:
        checksum = fingerprint((array.shape, array.dtype.str, array))[:32]
        if checksum not in self._stored:
            try:
                self._read(checksum)
            except InputError:
                hdf5.write(self._path(checksum), array, overwrite=True)
            self._stored.add(checksum)
        return Shared(checksum)

    def _read(self, checksum: str) -> Any:
        return hdf5.read(self._path(checksum))

    def _path(self, checksum: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", checksum):
            raise InputError(
                f"{self._folder.parent} is damaged: {checksum!r} is not a checksum. Fit into a new folder."
            )
        return self._folder / checksum[:2] / f"{checksum}.h5"
