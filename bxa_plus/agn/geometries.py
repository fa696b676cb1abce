"""The named models: an obscurer with any additions."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from bxa_plus.agn.components import Slab
from bxa_plus.agn.obscurers import BUILT_IN, SHIPPED_TABLE_LIMITS, BuiltIn, Obscurer
from bxa_plus.agn.parameters import RANGES, Range
from bxa_plus.agn.wiring import Wiring
from bxa_plus.errors import InputError
from bxa_plus.models.absorption import Wabs
from bxa_plus.models.continuum import BLACK_BODY_CONSTANT, ZBlackBody
from bxa_plus.storage.records import record

# The parameters that each addition brings.
ADDITIONS = {
    "pexmon": ("log_reflected",),
    "scattering": ("log_scattered",),
    "mirror": ("log_mirror",),
    "softexcess": ("log_softexcess", "log_kt"),
}
MODELS = ("powerlaw", *(name + more for name in BUILT_IN[1:] for more in ("", "+scattering", "+pexmon+scattering")))
# The keV / cm² / s of a black body of unit norm.
BLACK_BODY_ENERGY = BLACK_BODY_CONSTANT * math.pi**4 / 15


@record("agn-geometry")
class Geometry:
    """One model. Add to it as to a name: `borus(path) + "scattering"`."""

    obscurer: Obscurer
    additions: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "+".join([self.obscurer.name, *self.additions])

    def __add__(self, additions: str) -> "Geometry":
        added = _tidy(additions).removeprefix("+").split("+")
        if not set(added) <= set(ADDITIONS):
            raise _unknown(f"{self.name}+{'+'.join(added)}")
        return Geometry(self.obscurer, tuple(dict.fromkeys([*self.additions, *added])))

    def ranges(self) -> dict[str, Range]:
        own = self.obscurer.ranges()
        added = [key for addition, keys in ADDITIONS.items() if addition in self.additions for key in keys]
        keys = ["log_norm", "gamma", *(key for key in own if key != "redshift"), *added, "redshift"]
        ranges = {key: own.get(key) or RANGES[key] for key in keys}
        if {"pexmon", "mirror"} & set(self.additions):
            ranges |= {key: ranges[key].narrowed(*ends) for key, ends in SHIPPED_TABLE_LIMITS.items()}
        return ranges

    def parts(self, wiring: Wiring, primary: Any) -> dict[str, Any]:
        """The Sherpa models that add up to the source, before Galactic absorption."""
        parts = self.obscurer.parts(wiring, primary)
        return parts | {name: self._addition(name, wiring) for name in ADDITIONS if name in self.additions}

    def _addition(self, name: str, wiring: Wiring) -> Any:
        if name == "scattering":
            return self.obscurer.scattering(wiring)
        if name == "softexcess":
            norm = wiring.norm("log_softexcess") / BLACK_BODY_ENERGY
            return wiring.component(ZBlackBody, name, kT=10 ** wiring["log_kt"], norm=norm)
        slab = wiring.component(Slab, name, PhoIndex=wiring["gamma"], norm=wiring.norm(*ADDITIONS[name]))
        if name == "mirror" or (column := self.obscurer.line_of_sight(wiring)) is None:
            return slab
        return wiring.component(Wabs, "column", nH=column) * slab


Models = str | Geometry | Iterable[str | Geometry] | Mapping[str, str | Geometry]


def geometries(models: Models, published: Iterable[Geometry] = ()) -> dict[str, Geometry]:
    """Each model by its name, or by its key in a dict. Names may use the obscurers of `published` too."""
    obscurers = {name: BuiltIn(name) for name in BUILT_IN} | {
        model.obscurer.name: model.obscurer for model in published
    }
    if isinstance(models, Mapping):
        chosen = {str(label): _geometry(model, obscurers) for label, model in models.items()}
    else:
        chosen = {}
        for model in (_geometry(model, obscurers) for model in _listed(models)):
            for other in chosen.values():
                if model.name == other.name and model.obscurer is not other.obscurer:
                    raise InputError(f"Two models are named {model.name}: pass a dict with a name for each.")
            chosen[model.name] = model
    if not chosen:
        raise _unknown("")
    return chosen


def model_names(models: Models) -> list[str]:
    """The names under which `problems` returns these models."""
    return list(geometries(models))


def _listed(models: Any) -> list[Any]:
    if isinstance(models, str):
        names = [name for name in _tidy(models).split(",") if name]
        return [model for name in names for model in (MODELS if name == "all" else [name])]
    return [model for item in models for model in _listed(item)] if isinstance(models, Iterable) else [models]


def _geometry(model: Any, obscurers: Mapping[str, Obscurer]) -> Geometry:
    if isinstance(model, Geometry):
        return model
    obscurer, plus, additions = _tidy(model).partition("+")
    if obscurer not in obscurers:
        raise _unknown(model)
    return Geometry(obscurers[obscurer]) + additions if plus else Geometry(obscurers[obscurer])


def _tidy(name: Any) -> str:
    return "".join(str(name).split()).lower()


def _unknown(name: Any) -> InputError:
    return InputError(
        f"{name!r} is not a known model. Choose from {', '.join(MODELS)}, or all for these ten. Any of "
        f"{', '.join(BUILT_IN)} takes any of +{', +'.join(ADDITIONS)}. Published tables need their files: "
        "use agn.uxclumpy (--uxclumpy), agn.borus (--borus) or agn.table."
    )
