"""Luminosity distances, from a cosmology that can be stored."""

import functools
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.storage.records import record

REDSHIFTS = np.geomspace(1e-8, 30, 3000)


@record("cosmology")
class Cosmology:
    """`log_distances` holds ln of the distance in cm at REDSHIFTS. The default needs none, since it is fixed."""

    description: str = "flat, H0 = 70 km/s/Mpc, Ωm = 0.3"
    log_distances: Array | None = None

    @classmethod
    def of(cls, cosmology: Any) -> "Cosmology":
        """From one of astropy's, or None for the default."""
        if cosmology is None or isinstance(cosmology, cls):
            return cosmology or cls()
        if not hasattr(cosmology, "luminosity_distance"):
            raise InputError(f"cosmology={cosmology!r} is not usable: give one from astropy.cosmology.")
        return cls(repr(cosmology), _log_distances(cosmology))

    def sphere_area(self, redshift: Array) -> Array:
        """4π times the square of the luminosity distance, in cm²."""
        if not np.all((redshift >= REDSHIFTS[0]) & (redshift <= REDSHIFTS[-1])):
            raise InputError("A luminosity needs a distance: give a redshift above 0 and up to 30.")
        table = _default_log_distances() if self.log_distances is None else self.log_distances
        return 4 * np.pi * np.exp(2 * np.interp(np.log(redshift), np.log(REDSHIFTS), table))


def _log_distances(cosmology: Any) -> Array:
    return np.log(cosmology.luminosity_distance(REDSHIFTS).to_value("cm"))


@functools.cache
def _default_log_distances() -> Array:
    from astropy.cosmology import FlatLambdaCDM

    return _log_distances(FlatLambdaCDM(H0=70, Om0=0.3))
