"""The parameters of the AGN models, and the choice of a prior or a value for each."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from bxa_plus.errors import InputError
from bxa_plus.priors import Gaussian, Prior, Uniform, as_prior


class Range(NamedTuple):
    """A parameter's default, which is a number if it is fixed, and the limits that any choice must keep to."""

    default: Prior | float
    lo: float
    hi: float

    def narrowed(self, lo: float, hi: float) -> "Range":
        return Range(self.default, max(lo, self.lo), min(hi, self.hi))


RANGES = {
    "log_norm": Range(Uniform(-10, 1), -20, 10),
    "gamma": Range(Gaussian(1.95, 0.15, 1, 3), -3, 10),
    "log_nh": Range(Uniform(20, 26), 15, 28),
    "log_reflected": Range(Uniform(-2, 1), -20, 4),
    "log_scattered": Range(Uniform(-7, -1), -20, 0),
    "log_mirror": Range(Uniform(-3, 0), -20, 4),
    "log_softexcess": Range(Uniform(-4, 1), -20, 4),
    "log_kt": Range(Uniform(-1.5, -0.3), -3, 2),
    "redshift": Range(Uniform(0.01, 7), 0, 10),
    "log_constant": Range(Gaussian(0, 0.05), -2, 2),
}
UNITS = {
    "log_nh": "log10 of the column in cm⁻², so write Uniform(20, 26): not 1e22, and not units of 1e22",
    "log_nh_torus": "log10 of the column in cm⁻²",
    "log_norm": "log10 of photons / keV / cm² / s",
    "log_scattered": "log10 of a fraction",
    "log_constant": "log10 of a factor",
    "log_kt": "log10 of keV",
    "opening": "in degrees",
    "inclination": "in degrees",
}


def checked(key: str, given: Any, limits: Range, model: str) -> Prior | float:
    """The user's prior or fixed value for a parameter of `model`. A Gaussian is truncated to the limits."""
    if isinstance(given, Real):
        if limits.lo <= float(given) <= limits.hi:
            return float(given)
    else:
        given = as_prior(given, key)
        # Truncation would hide a Gaussian in the wrong unit, of which only a tail is within the limits.
        widest = RANGES.get(key, limits)
        centred = not isinstance(given, Gaussian) or widest.lo <= given.mean <= widest.hi
        if centred and (prior := given.within(limits.lo, limits.hi)):
            return prior
    unit = f" {key} is {UNITS[key]}." if key in UNITS else ""
    raise InputError(
        f"{key} is given as {given}, but the model {model} covers only {limits.lo:g} to {limits.hi:g}: "
        f"keep it within that range.{unit}"
    )


def default_of(limits: Range) -> Prior | float:
    """A table may cover less than the default prior."""
    if isinstance(limits.default, Uniform):
        return Uniform(max(limits.default.lo, limits.lo), min(limits.default.hi, limits.hi))
    if isinstance(limits.default, Prior):
        return limits.default.within(limits.lo, limits.hi) or Uniform(limits.lo, limits.hi)
    return limits.default


def checked_priors(priors: Any) -> dict[str, Any]:
    if priors is not None and not (isinstance(priors, Mapping) and all(isinstance(key, str) for key in priors)):
        raise InputError("priors must be a dict from parameter names to priors, such as {'gamma': Uniform(1, 3)}.")
    return dict(priors or {})
