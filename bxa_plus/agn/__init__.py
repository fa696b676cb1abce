"""The obscuration models of active galactic nuclei."""

from bxa_plus.agn.building import problems

__all__ = ["problems"]
