"""Sherpa components for one spectrum, linked to the AGN parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from sherpa.models.parameter import Parameter

from bxa_plus.agn.beam import CutoffPowerLaw
from bxa_plus.models.continuum import ZPowerLaw


class Wiring:
    """`parameters` are those that this spectrum sees, by their plain names. `suffix` tells its components apart."""

    def __init__(self, parameters: Mapping[str, Parameter], suffix: str) -> None:
        self.parameters, self.suffix = parameters, suffix

    def __getitem__(self, key: str) -> Parameter:
        return self.parameters[key]

    @property
    def column(self) -> Any:
        """In 1e22 cm⁻²."""
        return 10 ** (self["log_nh"] - 22)

    def norm(self, *shares: str) -> Any:
        """The primary's normalisation, times any cross-calibration and the named shares of it."""
        constant = ["log_constant"] * ("log_constant" in self.parameters)
        return 10 ** sum((self[key] for key in (*shares, *constant)), self["log_norm"])

    def component(self, kind: Callable[[str], Any], name: str, **links: Any) -> Any:
        """A component at the source's redshift."""
        component = kind(name + self.suffix)
        for attribute, link in {"redshift": self["redshift"], **links}.items():
            setattr(component, attribute, link)
        return component

    def power_law(self, name: str, *shares: str) -> Any:
        """The primary, or a share of it."""
        links = {"PhoIndex": self["gamma"], "norm": self.norm(*shares)}
        if "ecut" in self.parameters:
            return self.component(CutoffPowerLaw, name, Ecut=self["ecut"], **links)
        return self.component(ZPowerLaw, name, **links)
