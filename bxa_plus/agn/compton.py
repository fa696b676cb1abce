"""Compton scattering on free electrons at rest."""

import numpy as np

from bxa_plus.arrays import Array

ELECTRON_ENERGY = 510.99895
# In 1e-22 cm², the inverse of the unit of columns.
THOMSON = 6.6524587e-3
# The closed form cancels below this energy, in units of the electron's.
SERIES_LIMIT = 2e-3


def klein_nishina(energy: Array) -> Array:
    """The total cross-section of one electron, in 1e-22 cm², at energies in keV."""
    k = energy / ELECTRON_ENERGY
    series = 1 - 2 * k + 5.2 * k**2 - 13.3 * k**3
    k = np.maximum(k, SERIES_LIMIT)
    back, log = 1 + 2 * k, np.log1p(2 * k)
    closed = 0.75 * ((1 + k) / k**3 * (2 * k * (1 + k) / back - log) + log / (2 * k) - (1 + 3 * k) / back**2)
    return THOMSON * np.where(k > SERIES_LIMIT, closed, series)
