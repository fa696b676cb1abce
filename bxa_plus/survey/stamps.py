"""Tell whether the files behind a result have changed."""

import functools
import hashlib
import os
from pathlib import Path

# A path relative to the source table, what the file system says of the file, and the checksum of its content.
Stamp = tuple[str, str | None, str | None]


def stamp(path: Path, base: Path) -> Stamp:
    """The absence of a file is stamped too, since a .z file that appears changes the fit."""
    status = _status(path)
    relative = path.relative_to(base) if path.is_relative_to(base) else path
    return os.fspath(relative), status, status and _checksum(path, status)


def is_unchanged(earlier: Stamp, base: Path) -> bool:
    """Files are read only if they were touched, and a copy with the same content counts as the same file."""
    name, status, checksum = earlier
    now = _status(base / name)
    return now == status or (now is not None and _checksum(base / name, now) == checksum)


def _status(path: Path) -> str | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@functools.lru_cache(64)
def _checksum(path: Path, status: str) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return "unreadable"
