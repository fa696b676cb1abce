"""Where each stored record is defined, so that opening a file imports only what it needs."""

import functools
import importlib
import re
from pathlib import Path

from bxa_plus.storage.records import CLASS_OF_TAG

PACKAGE = Path(__file__).parents[1]


@functools.cache
def _module_of_tag() -> dict[str, str]:
    return {
        tag: ".".join([PACKAGE.name, *path.relative_to(PACKAGE).with_suffix("").parts])
        for path in PACKAGE.rglob("*.py")
        for tag in re.findall(r'^@record\("(.+)"\)', path.read_text(encoding="utf-8"), re.MULTILINE)
    }


def class_of(tag: str) -> type:
    """Raises KeyError for an unknown tag. A file can name no code but these classes."""
    if tag not in CLASS_OF_TAG:
        importlib.import_module(_module_of_tag()[tag])
    return CLASS_OF_TAG[tag]
