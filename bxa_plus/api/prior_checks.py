"""How much a comparison owes to its priors and to its method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from bxa_plus.api.result import Result
from bxa_plus.selection.bounds import minimum_table
from bxa_plus.selection.default_factors import default_table, partial_table
from bxa_plus.selection.fitted import priors_of_each
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.scales import scale_named
from bxa_plus.selection.scan import scan_table
from bxa_plus.selection.second_opinions import second_opinions_table
from bxa_plus.selection.sensitivity import sensitivity_table
from bxa_plus.threads import one_blas_thread

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


class PriorChecks:
    """`log_bayes_factor` is ln B10, of `alternative` over `null`, and each table's `meta` names the two.

    By default they are the two best models, and the one with fewer parameters is the null. Without a `seed`, each
    method takes that of the fit.
    """

    results: dict[str, Result]

    @one_blas_thread()
    def reweight(self, priors: Mapping[Any, Any], seed: int | None = None) -> Self:
        """The comparison with these priors, in each model that has the parameter."""
        own = priors_of_each(self.results, priors)
        results = {name: result.reweight(own[name], seed) for name, result in self.results.items()}
        return replace(self, results=results)  # type: ignore[type-var]

    @one_blas_thread()
    def sensitivity(
        self,
        alternative: str | None = None,
        null: str | None = None,
        *,
        factor: float = 2.0,
        scale: str = "jeffreys",
        seed: int | None = None,
    ) -> "Table":
        """ln B10 and the verdict with each prior in turn made `factor` times wider or narrower, or shifted.

        Unless both models are named, every model is followed, so that `best` shows when a third one takes the lead.
        """
        pair = Pair.of(self.results, alternative, null)
        followed = self.results if None in (alternative, null) else pair.by_name
        return sensitivity_table(followed, pair, factor, scale_named(scale), seed)

    @one_blas_thread()
    def prior_scan(
        self,
        priors: Callable[..., Mapping[Any, Any]],
        axes: Mapping[str, ArrayLike],
        alternative: str | None = None,
        null: str | None = None,
        *,
        seed: int | None = None,
    ) -> "Table":
        """ln B10 along one named axis or over two. `priors` takes a value of each, in order, and returns priors."""
        return scan_table(Pair.of(self.results, alternative, null), priors, axes, seed)

    @staticmethod
    def plot_sensitivity(table: "Table") -> "Figure":
        """Draw a table from `sensitivity` or `prior_scan`."""
        from bxa_plus.report.sensitivity_plot import plot_sensitivity

        return plot_sensitivity(table)

    @one_blas_thread()
    def minimum_bayes_factor(
        self,
        parameter: Any,
        alternative: str | None = None,
        null: str | None = None,
        *,
        null_value: float = 0.0,
        prior_odds: float = 1.0,
        seed: int | None = None,
    ) -> "Table":
        """The smallest B01 over classes of priors on `parameter`, and the bound on Pr(null | data) that follows.

        At `null_value` the alternative is the null. `prior_odds` is Pr(alternative) / Pr(null).
        """
        return minimum_table(Pair.of(self.results, alternative, null), parameter, null_value, prior_odds, seed)

    @one_blas_thread()
    def default_bayes_factors(
        self,
        alternative: str | None = None,
        null: str | None = None,
        *,
        fractions: float | Sequence[float] | None = None,
        n: int = 300,
        seed: int | None = None,
    ) -> "Table":
        """Fractional, intrinsic and expected-posterior Bayes factors, trained on these fractions of the photons.

        `n` is the number of training samples. The fitted priors are the starting ones, and should be wide.
        """
        return default_table(Pair.of(self.results, alternative, null), fractions, n, seed)

    @one_blas_thread()
    def partial_bayes_factor(
        self,
        training: ArrayLike,
        fraction: float,
        alternative: str | None = None,
        null: str | None = None,
        *,
        seed: int | None = None,
    ) -> "Table":
        """ln B10 of the rest of the data, after the counts `training` from this `fraction` of the exposure."""
        return partial_table(Pair.of(self.results, alternative, null), training, fraction, seed)

    @one_blas_thread()
    def second_opinions(
        self,
        alternative: str | None = None,
        null: str | None = None,
        *,
        n: float | None = None,
        nested_at: Mapping[Any, float] | None = None,
        ratios: Sequence[float] = (0.3, 0.1, 0.05),
        seed: int | None = None,
    ) -> "Table":
        """Other methods side by side. Larger values favour the alternative. One that does not apply gives its reason.

        `n` is as in `Result.criteria`. `nested_at` names the parameter and value that give the null, if that is not
        zero. `ratios` are the thresholds of the posterior likelihood ratio.
        """
        return second_opinions_table(Pair.of(self.results, alternative, null), n, nested_at, ratios, seed)
