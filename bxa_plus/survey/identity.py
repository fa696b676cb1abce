"""A checksum of a run's settings that notices edits to a user's function."""

import dataclasses
import dis
import functools
from collections.abc import Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from sherpa.models.model import Model

from bxa_plus.storage.fingerprint import fingerprint


def identity(settings: Any) -> str:
    """It covers a function's code, the plain values that it refers to, and the functions of its own module."""
    return fingerprint(_plain(settings, set()))


def _plain(value: Any, seen: set[int]) -> Any:
    if isinstance(value, FunctionType):
        if id(value) in seen:
            return None
        seen.add(id(value))
        named = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        own = [v for v in named if not isinstance(v, FunctionType) or v.__module__ == value.__module__]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        value = value.__code__, value.__defaults__, value.__kwdefaults__, cells, own
    elif isinstance(value, CodeType):
        value = value.co_code.hex(), value.co_consts, value.co_names
    elif isinstance(value, functools.partial):
        value = value.func, value.args, value.keywords
    elif isinstance(value, MethodType):
        value = value.__func__, value.__self__
    elif isinstance(value, set | frozenset | PurePath):
        value = str(value) if isinstance(value, PurePath) else sorted(map(repr, value))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = type(value).__name__, [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, type | ModuleType):
        value = value.__name__
    elif isinstance(value, Model):
        value = value.name, [(p.fullname, p.val, p.min, p.max, p.frozen) for p in value.pars]
    elif callable(value) and isinstance(call := type(value).__call__, FunctionType) and id(value) not in seen:
        seen.add(id(value))
        value = call, getattr(value, "__dict__", None)
    elif hasattr(value, "dist") and hasattr(value, "kwds"):
        value = value.dist.name, value.args, value.kwds
    elif hasattr(value, "dtype") and hasattr(value, "__array__"):
        value = repr(value.__array__().tolist())
    if isinstance(value, Mapping):
        value = list(value.items())
    return [_plain(item, seen) for item in value] if isinstance(value, tuple | list) else value


def _global_names(code: CodeType) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return own + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _global_names(inner)]
