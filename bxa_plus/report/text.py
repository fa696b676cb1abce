"""Numbers and tables as text."""

import math
from collections.abc import Sequence


def with_error(value: float, error: float) -> str:
    """The value to the second digit of its error, and to at most three decimals."""
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 3) if 0 < error < math.inf else 3
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def interval(middle: float, lower: float, upper: float) -> list[str]:
    """The three numbers, with enough digits to tell them apart."""
    spread, size = upper - lower, max(abs(lower), abs(upper))
    digits = min(3 + max(math.floor(math.log10(size / spread)), 0), 12) if 0 < spread < math.inf else 4
    return [f"{value:#.{digits}g}".rstrip(".") for value in (middle, lower, upper)]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. The first column is set to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )
