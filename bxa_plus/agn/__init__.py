"""The obscuration models of active galactic nuclei."""

from bxa_plus.agn.building import problems, source
from bxa_plus.agn.components import Slab, Sphere, Torus
from bxa_plus.agn.geometries import MODELS, model_names
from bxa_plus.agn.published import borus, table, uxclumpy
from bxa_plus.agn.redshifts import read_redshift

__all__ = [
    "MODELS",
    "Slab",
    "Sphere",
    "Torus",
    "borus",
    "model_names",
    "problems",
    "read_redshift",
    "source",
    "table",
    "uxclumpy",
]
