"""The named models, as Sherpa expressions of the AGN parameters."""

from collections.abc import Sequence
from typing import Any

from sherpa.models.parameter import Parameter

from bxa_plus.errors import InputError
from bxa_plus.models.absorption import Wabs
from bxa_plus.models.continuum import ZPowerLaw
from bxa_plus.priors import Gaussian, Prior, Uniform

MODELS = ("powerlaw", "wabs", "wabs+scattering")

# The default prior of each parameter, and the limits that any prior must keep to.
PARAMETERS: dict[str, tuple[Prior, float, float]] = {
    "log_norm": (Uniform(-10, 1), -30, 10),
    "gamma": (Gaussian(1.95, 0.15, 1, 3), -3, 10),
    "log_nh": (Uniform(20, 26), 15, 28),
    "log_scattered": (Uniform(-7, -1), -20, 0),
    "redshift": (Uniform(0.01, 7), 0, 10),
}


def model_names(models: str | Sequence[str]) -> list[str]:
    typed = models.split(",") if isinstance(models, str) else models
    names = [name for name in ("".join(str(name).split()).lower() for name in typed) if name]
    if unknown := [name for name in names if name not in MODELS] or not names:
        raise InputError(f"{unknown} is not a known model: choose from {', '.join(MODELS)}.")
    return list(dict.fromkeys(names))


def source_model(name: str, redshift: float | None, galactic_nh: float) -> tuple[Any, dict[str, Parameter]]:
    """The Sherpa model and its free parameters. A redshift of None is free."""
    free: dict[str, Parameter] = {}

    def parameter(key: str) -> Parameter:
        prior, lo, hi = PARAMETERS[key]
        return free.setdefault(key, Parameter("", key, float(prior.ppf(0.5)), lo, hi))

    primary = ZPowerLaw("primary")
    primary.norm, primary.PhoIndex = 10 ** parameter("log_norm"), parameter("gamma")
    redshifted, source = [primary], primary
    if name != "powerlaw":
        obscurer = Wabs("obscurer")
        obscurer.nH = 10 ** (parameter("log_nh") - 22)
        redshifted.append(obscurer)
        source = obscurer * primary
    if name.endswith("+scattering"):
        scattering = ZPowerLaw("scattering")
        scattering.norm = 10 ** (parameter("log_norm") + parameter("log_scattered"))
        scattering.PhoIndex = parameter("gamma")
        redshifted.append(scattering)
        source = source + scattering
    for component in redshifted:
        component.redshift = parameter("redshift") if redshift is None else redshift
    galactic = Wabs("galactic")
    galactic.nH = galactic_nh / 1e22
    galactic.nH.freeze()
    return galactic * source, free
