"""Comparing results."""

from bxa_plus.selection.bounds import lower_bound, p_value_bounds
from bxa_plus.selection.compatible import compatibility

__all__ = ["compatibility", "lower_bound", "p_value_bounds"]
