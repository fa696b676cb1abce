"""Records as compact bytes. HDF5 would spend more time and space on a source's groups than on its numbers.

The bytes are zlib's compression of one line of JSON followed by the arrays. docs/catalogues.md has the layout.
"""

import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bxa_plus.storage.records import TAG_OF_CLASS, Unstored, describe, fields_of
from bxa_plus.storage.tags import class_of

Change = Callable[[Any], Any]


def pack(content: Any, before: Change = lambda value: value) -> bytes:
    """`before` may replace each array or container by what should be stored for it."""
    nodes: list[list[Any]] = []
    arrays: list[bytes] = []
    known: dict[Any, tuple[Any, list[int]]] = {}

    def node_of(value: Any) -> list[Any]:
        if isinstance(value, np.ndarray):
            # The first bytes of all numbers, then the second ones: they compress far better so.
            arrays.append(np.frombuffer(value.tobytes(), np.uint8).reshape(-1, value.itemsize).T.tobytes())
            return ["array", value.dtype.str, value.shape]
        if type(value) in TAG_OF_CLASS:
            return ["record", TAG_OF_CLASS[type(value)], {key: refer(v) for key, v in fields_of(value).items()}]
        if isinstance(value, sparse.csr_array):
            return ["csr", *map(refer, (value.data, value.indices, value.indptr, value.shape))]
        if isinstance(value, dict):
            return ["dict", *(refer(part) for item in value.items() for part in item)]
        return ["tuple", *map(refer, value)] if isinstance(value, tuple | list) else ["unstored", describe(value)]

    def refer(value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        key = (value.dtype.str, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else id(value)
        if key not in known:
            nodes.append(node_of(before(value)))
            # Holding the value keeps its id from being reused.
            known[key] = value, [len(nodes) - 1]
        return known[key][1]

    nodes.append(["tuple", refer(content)])
    return zlib.compress(b"".join([json.dumps(nodes, separators=(",", ":")).encode(), b"\n", *arrays]), 3)


def unpack(packed: bytes, after: Change = lambda value: value) -> Any:
    """`after` may replace each record. Raises zlib.error for damaged bytes."""
    line, _, arrays = zlib.decompress(packed).partition(b"\n")
    built: list[Any] = []
    start = 0

    def value_of(reference: Any) -> Any:
        return built[reference[0]] if isinstance(reference, list) else reference

    for kind, *parts in json.loads(line):
        value: Any
        if kind == "array":
            dtype, count = np.dtype(parts[0]), int(np.prod(parts[1]))
            planes = np.frombuffer(arrays, np.uint8, count * dtype.itemsize, start).reshape(dtype.itemsize, count)
            value, start = np.frombuffer(planes.T.tobytes(), dtype).reshape(parts[1]), start + planes.size
        elif kind == "record":
            value = after(class_of(parts[0])(**{name: value_of(field) for name, field in parts[1].items()}))
        else:
            value = _container(kind, tuple(map(value_of, parts)))
        built.append(value)
    return built[-1][0]


def _container(kind: str, members: tuple[Any, ...]) -> Any:
    if kind == "csr":
        return sparse.csr_array(members[:3], shape=members[3], copy=True)
    if kind == "dict":
        return dict(zip(members[::2], members[1::2], strict=True))
    return members if kind == "tuple" else Unstored(*members)
