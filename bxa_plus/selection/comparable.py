"""Evidences compare only if they are probabilities of the same data, with the same treatment of the background."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from bxa_plus.errors import InputError
from bxa_plus.likelihood.background import SmoothBackground
from bxa_plus.likelihood.problem import Problem


def require_comparable(problems: Mapping[str, Problem]) -> None:
    (first, reference), *others = ((name, problem.likelihood.identity()) for name, problem in problems.items())
    for name, identity in others:
        for aspect, value in reference.items():
            if aspect not in identity or not _same(value, identity[aspect]):
                raise InputError(
                    f"{first} and {name} differ in their {aspect}, so their evidences cannot be compared. "
                    "Build both from the same data sets, filter, grouping and background option."
                )


def _same(first: Any, second: Any) -> bool:
    if first is None or second is None or isinstance(first, str):
        return first is second or first == second
    # A learnt background is repeatable to rounding only, and counts must be equal.
    whole = np.array_equal(first, np.round(first))
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=0 if whole else 1e-6, atol=0)


def with_shared_modes(problems: Mapping[str, Problem]) -> dict[str, Problem]:
    """Give each problem the background modes of all, so that none gains evidence from a freer background.

    A problem that already has them all is returned as it is.
    """
    backgrounds = {name: getattr(problem.likelihood, "background", None) for name, problem in problems.items()}
    smooth = {name: background for name, background in backgrounds.items() if isinstance(background, SmoothBackground)}
    if not smooth:
        return dict(problems)
    shared = reduce(SmoothBackground.covering, sorted(smooth.values(), key=lambda background: -background.size))
    return {
        name: problem if smooth[name].size == shared.size else problem.with_background(shared)
        for name, problem in problems.items()
    }
