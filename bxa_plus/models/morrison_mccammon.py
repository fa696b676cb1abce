"""The interstellar cross-section of Morrison & McCammon (1983, ApJ 270, 119), continued as XSPEC's wabs does."""

import numpy as np

from bxa_plus.arrays import Array

# Segment i lies between BREAKS[i - 1] and BREAKS[i], in keV.
BREAKS = np.array([0.03, 0.1, 0.284, 0.4, 0.532, 0.707, 0.867, 1.303, 1.84, 2.471, 3.21, 4.038, 7.111, 8.331, 10.0])
# σ E³ = c0 + c1 E + c2 E², in 1e-24 cm² keV³. The first and last rows continue the published range as E^-3.
C0, C1, C2 = np.array(
    [
        [33.6, 0.0, 0.0],
        [17.3, 608.1, -2150.0],
        [34.6, 267.9, -476.1],
        [78.1, 18.8, 4.3],
        [71.4, 66.8, -51.4],
        [95.5, 145.8, -61.1],
        [308.9, -380.6, 294.0],
        [120.6, 169.3, -47.7],
        [141.3, 146.8, -31.5],
        [202.7, 104.7, -17.0],
        [342.7, 18.7, 0.0],
        [352.2, 18.7, 0.0],
        [433.9, -2.4, 0.75],
        [629.0, 30.9, 0.0],
        [701.2, 25.2, 0.0],
        [953.2, 0.0, 0.0],
    ]
).T.copy()
HYDROGEN_THRESHOLD = 0.0136


def cross_section(energy: Array, segment: Array) -> Array:
    """In 1e-22 cm² for each hydrogen atom. At a break, `segment` says which side is meant."""
    polynomial = C0[segment] + energy * (C1[segment] + energy * C2[segment])
    ionising = np.maximum(energy, HYDROGEN_THRESHOLD)
    return (energy >= HYDROGEN_THRESHOLD) * polynomial / (100 * ionising * ionising * ionising)
