"""A checksum of everything that a record would store."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.storage.records import TAG_OF_CLASS, fields_of


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(value):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    if type(value) in TAG_OF_CLASS:
        yield from _pieces((TAG_OF_CLASS[type(value)], fields_of(value)))
    elif isinstance(value, dict):
        yield from _pieces(tuple(value.items()))
    elif isinstance(value, sparse.csr_array):
        yield from _pieces((value.data, value.indices, value.indptr))
    elif isinstance(value, tuple | list):
        yield b"(%d" % len(value)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, np.ndarray | np.generic | float | int):
        yield repr(np.shape(value)).encode()
        yield np.asarray(value, dtype=float).tobytes()
    elif isinstance(value, str | None):
        yield repr(value).encode()
