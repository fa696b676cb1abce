"""What the shipped tables cover. Nothing outside it is extrapolated."""

import numpy as np

from bxa_plus.errors import InputError

# By the names of the Sherpa parameters: columns in 1e22 cm^-2 and angles in degrees.
COVERED = {
    "nH": (1e-2, 1e4),
    "PhoIndex": (1.0, 3.0),
    "opening": (15.0, 75.0),
    "inclination": (0.0, 90.0),
    "redshift": (0.0, 7.0),
}
# The rest-frame energy in keV at which the primary ends.
CUTOFF = 2000.0
# A limit that was reached through a logarithm may be missed by this much.
ROUNDING = 1e-9
UNITS = {"nH": " (in 1e22 cm^-2, so log N_H from 20 to 26)", "opening": " degrees", "inclination": " degrees"}


def check_parameter(table: str, parameter: str, lowest: float, highest: float) -> None:
    first, last = COVERED[parameter]
    if not (lowest >= first * (1 - ROUNDING) and highest <= last * (1 + ROUNDING)):
        asked = f"{lowest:.7g}" if lowest == highest or np.isnan(lowest) else f"{lowest:.7g} to {highest:.7g}"
        raise InputError(
            f"The {table} table covers {parameter} from {first:g} to {last:g}{UNITS.get(parameter, '')}, but is needed "
            f"at {asked}. Keep the value or the prior of {parameter} within that range."
        )


def check_band(table: str, highest_energy: float, highest_redshift: float) -> None:
    if highest_energy * (1 + highest_redshift) > CUTOFF * (1 + ROUNDING):
        raise InputError(
            f"The {table} table covers rest-frame energies up to {CUTOFF:g} keV, but the fitted channels respond to "
            f"{highest_energy:.6g} keV, which is {highest_energy * (1 + highest_redshift):.6g} keV at redshift "
            f"{highest_redshift:g}. Notice a narrower band, or lower the highest redshift."
        )
