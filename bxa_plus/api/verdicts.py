"""Reading a comparison and acting on it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bxa_plus.api.result import Result
from bxa_plus.selection.decisions import ModelPriors, average_table, decision_table, probability_table
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.scales import strength_table

if TYPE_CHECKING:
    from astropy.table import Table


class Verdicts:
    """`model_priors` gives each model a weight. The default is even odds."""

    results: dict[str, Result]

    def strength(self, alternative: str | None = None, null: str | None = None) -> "Table":
        """The Bayes factor of two models, by default the two best, on the three named scales."""
        return strength_table(Pair.of(self.results, alternative, null))

    def probabilities(self, model_priors: ModelPriors = None) -> "Table":
        """Each model's posterior probability, given that one of them is true."""
        return probability_table(self.results, model_priors)

    def average(
        self,
        quantity: Any | Callable[[Result], Any],
        model_priors: ModelPriors = None,
        *,
        absent: float | None = None,
        level: float = 0.9,
    ) -> "Table":
        """The posterior of a quantity, averaged over the models.

        `quantity` is a parameter, a column of `samples`, or a function of a result such as `lambda r: r.flux(2, 10)`
        or `lambda r: r.luminosity(2, 10)`. `absent` is its value in models that lack the parameter.
        """
        found = {model: _samples_of(result, quantity) for model, result in self.results.items()}
        samples = {model: values for model, values in found.items() if values is not None}
        name = "value" if callable(quantity) else str(getattr(quantity, "fullname", quantity))
        return average_table(self.results, name, samples, absent, model_priors, level)

    def decide(self, loss: Mapping[str, Mapping[str, float]], model_priors: ModelPriors = None) -> "Table":
        """The expected loss of each action, where `loss[action][model]` is its cost if that model is true."""
        return decision_table(self.results, loss, model_priors)


def _samples_of(result: Result, quantity: Any) -> Any:
    if callable(quantity):
        return quantity(result)
    if (column := result.problem.column(quantity)) is not None:
        return result.theta[:, column]
    return result.samples[quantity].quantity if quantity in result.problem.derived else None
