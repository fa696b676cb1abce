"""Seeds as users give them."""

import secrets

import numpy as np

from bxa_plus.errors import InputError


def checked_seed(seed: int | None) -> int:
    """The seed itself, or a fresh one that can be stored to repeat the run."""
    if seed is None:
        return secrets.randbits(31)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"seed={seed!r} is not usable: give a whole number from 0 to 2**63 - 1, or None.")
    return int(seed)
