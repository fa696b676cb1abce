"""What a result can say beyond its evidence and samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from bxa_plus.evidence.integrate import Evidence
from bxa_plus.likelihood.problem import Problem
from bxa_plus.selection.complexity import information_table, occam_table
from bxa_plus.selection.criteria import criteria_table
from bxa_plus.selection.region import Region, region_table
from bxa_plus.selection.reweighting import reweighted
from bxa_plus.threads import one_blas_thread

if TYPE_CHECKING:
    from astropy.table import Table


class PosteriorReading:
    """Without a `seed`, each method takes that of the fit."""

    if TYPE_CHECKING:

        @property
        def problem(self) -> Problem: ...
        @property
        def evidence(self) -> Evidence: ...

    @one_blas_thread()
    def reweight(self, priors: Mapping[Any, Any], seed: int | None = None) -> Self:
        """The result under new `priors`, given by parameter or by name. Other parameters keep theirs.

        It samples afresh where a new prior reaches beyond the old one, or too few samples carry it. If the old samples
        served, `diagnostics` has the key "reweighted".
        """
        return replace(self, **reweighted(self, priors, seed)._asdict())  # type: ignore[type-var]

    @one_blas_thread()
    def criteria(self, n: float | None = None, grid_points: int | None = None, seed: int | None = None) -> "Table":
        """Grid integration, Laplace, BIC, WBIC, AIC, DIC and WAIC. A method that does not apply gives its reason.

        `n` is the number of data, by default the fitted bins. `grid_points` on each axis span the whole prior; by
        default the grid covers the posterior and is refined until it settles.
        """
        return criteria_table(self, n, grid_points, seed)

    @one_blas_thread()
    def occam(self) -> "Table":
        """ln Z split into fit and complexity, and into the best ln L and the Occam factor."""
        return occam_table(self)

    @one_blas_thread()
    def information_gain(self) -> "Table":
        """The Kullback–Leibler divergence of each parameter's posterior from its prior."""
        return information_table(self)

    @one_blas_thread()
    def region_odds(self, region: Region, seed: int | None = None) -> "Table":
        """The probability, odds and Bayes factor of a region such as `lambda p: p["log_nh"] > 22`.

        A side that holds too few samples is fitted by itself.
        """
        return region_table(self, region, seed)
