"""Frozen records: the only objects that are stored, each under a tag that is part of the file format."""

import dataclasses
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, dataclass_transform

import numpy as np

from bxa_plus.errors import MissingModelError

T = TypeVar("T")

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def record(tag: str) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that can be stored.

    Fields may hold None, numbers, text, arrays, sparse matrices, other records, and tuples and dicts of these.
    Anything else comes back as `Unstored`. Renaming a tag or a field changes the file format.
    Cached properties are neither stored nor pickled.
    """

    def register(cls: type[T]) -> type[T]:
        cls = dataclasses.dataclass(frozen=True, eq=False, repr=cls.__repr__ is object.__repr__)(cls)
        cls.__getstate__ = fields_of  # type: ignore[assignment, method-assign]
        CLASS_OF_TAG[tag], TAG_OF_CLASS[cls] = cls, tag
        return cls

    return register


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def frozen_copy(values: Any, dtype: Any = float) -> np.ndarray:
    """A read-only copy, so that neither the caller nor we can change what a record holds."""
    copy = np.array(values, dtype=dtype)
    copy.flags.writeable = False
    return copy


class Unstored:
    """Stands in a loaded record for an object that a file cannot hold, such as a user's function."""

    def __init__(self, description: str) -> None:
        self.description = description

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise MissingModelError(
            f"This needs {self.description}, which a file cannot hold. "
            "Build the problem again and open the file with load(path, problem=problem)."
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self()


def describe(value: Any) -> str:
    """A name for an object that cannot be stored."""
    if isinstance(value, Unstored):
        return value.description
    return f"the Python object {getattr(value, '__qualname__', type(value).__qualname__)}"
