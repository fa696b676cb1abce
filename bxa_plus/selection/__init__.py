"""Comparing results."""

from bxa_plus.selection.bounds import lower_bound, p_value_bounds
from bxa_plus.selection.compatible import compatibility
from bxa_plus.selection.conditional import conditional_error

__all__ = ["compatibility", "conditional_error", "lower_bound", "p_value_bounds"]
