"""Problems for the named AGN models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bxa_plus.agn.geometries import PARAMETERS, model_names, source_model
from bxa_plus.agn.origin import AgnOrigin
from bxa_plus.agn.surroundings import galactic_column, source_redshift
from bxa_plus.errors import InputError
from bxa_plus.likelihood.background import Smooth
from bxa_plus.likelihood.problem import Problem
from bxa_plus.models.cosmology import Cosmology
from bxa_plus.priors import Prior
from bxa_plus.selection.comparable import with_shared_modes
from bxa_plus.session.backgrounds import chosen_background
from bxa_plus.session.build import Modelled, build_problem
from bxa_plus.session.dataset import Dataset
from bxa_plus.session.snapshot import Id, session_datasets


def problems(
    models: str | Sequence[str],
    redshift: Any = None,
    galactic_nh: float | None = None,
    ids: Id | Sequence[Id] | None = None,
    background: str | Smooth = "auto",
    priors: Mapping[str, Any] | None = None,
    cosmology: Any = None,
) -> dict[str, Problem]:
    """A problem for each named model, on the session's data with its filter and grouping.

    `redshift` is a number or a prior, and `galactic_nh` is in cm⁻². `priors` maps parameter names to priors, for each
    model that has the parameter. The session's statistic and models play no part.
    """
    return problems_on(session_datasets(ids), models, redshift, galactic_nh, background, priors, cosmology)


def problems_on(
    datasets: Mapping[Id, Dataset],
    models: str | Sequence[str],
    redshift: Any = None,
    galactic_nh: float | None = None,
    background: str | Smooth = "auto",
    priors: Mapping[str, Any] | None = None,
    cosmology: Any = None,
) -> dict[str, Problem]:
    """The same for data sets that need not be in the session."""
    names, chosen = model_names(models), dict(priors or {})
    if unknown := [name for name in chosen if name not in PARAMETERS]:
        raise InputError(f"priors names {unknown[0]!r}, which no model has: choose from {', '.join(PARAMETERS)}.")
    first = next(iter(datasets.values())).data.name
    column, z = galactic_column(galactic_nh, first), source_redshift(chosen.get("redshift", redshift), first)
    fixed, chosen["redshift"] = None if isinstance(z, Prior) else z, z
    for dataset in datasets.values():
        dataset.require_effective_area()
    treatment = chosen_background(list(datasets.values()), background)

    built = {}
    for name in names:
        source, free = source_model(name, fixed, column)
        spectra = [Modelled(dataset, dataset.folded(source), source) for dataset in datasets.values()]
        problem = build_problem(spectra, {p: chosen.get(key, PARAMETERS[key][0]) for key, p in free.items()}, treatment)
        assert problem.origin is not None
        origin = AgnOrigin(name, tuple(free), fixed, column, tuple(datasets), Cosmology.of(cosmology), problem.origin)
        built[name] = replace(problem, origin=origin)
    return with_shared_modes(built)
