"""The search for a line on a fitted continuum."""
