"""Model probabilities under model priors, and the averages and decisions that follow."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.selection.bayes_factors import odds, perturbed_probabilities
from bxa_plus.selection.fitted import Fitted, log_evidence
from bxa_plus.selection.tables import table_of

if TYPE_CHECKING:
    from astropy.table import Table

ModelPriors = Mapping[str, float] | None


def _for_each_model(results: Mapping[str, Fitted], numbers: Any, what: str) -> Array:
    if not (isinstance(numbers, Mapping) and set(numbers) == set(results)):
        raise InputError(f"{what} must be a dict with a number for each of {', '.join(results)}, and no other.")
    if not np.isfinite(values := np.array([numbers[name] for name in results], dtype=float)).all():
        raise InputError(f"{what} holds {values[~np.isfinite(values)][0]}: give finite numbers.")
    return values


def _log_posterior(results: Mapping[str, Fitted], model_priors: ModelPriors) -> tuple[Array, Array, Array]:
    """The models' prior probabilities, ln of these times the evidences, and the errors."""
    prior = np.ones(len(results)) if model_priors is None else _for_each_model(results, model_priors, "model_priors")
    if (prior < 0).any() or not prior.any():
        raise InputError("model_priors must be weights: none negative, and at least one positive.")
    values, errors = np.array([log_evidence(result) for result in results.values()]).T
    with np.errstate(divide="ignore"):
        return prior / prior.sum(), values + np.log(prior), errors


def probability_table(results: Mapping[str, Fitted], model_priors: ModelPriors) -> "Table":
    prior, values, errors = _log_posterior(results, model_priors)
    found = odds(values, errors)
    numbers = {"prior": prior, "probability": found.probability, "probability_error": found.probability_error}
    return table_of({"model": list(results), **numbers}, results.values())


def decision_table(results: Mapping[str, Fitted], loss: Mapping[str, Any], model_priors: ModelPriors) -> "Table":
    if not (isinstance(loss, Mapping) and loss):
        raise InputError("loss must be a dict from each action to a dict of its loss under each model.")
    matrix = np.array([_for_each_model(results, row, f"The loss of {action!r}") for action, row in loss.items()])
    _, values, errors = _log_posterior(results, model_priors)
    expected, perturbed = matrix @ softmax(values), perturbed_probabilities(values, errors) @ matrix.T
    columns = {
        "action": list(map(str, loss)),
        "expected_loss": expected,
        "expected_loss_error": perturbed.std(axis=0),
        "best": np.arange(len(loss)) == expected.argmin(),
        "chance_best": np.bincount(perturbed.argmin(axis=1), minlength=len(loss)) / len(perturbed),
    }
    return table_of(columns, results.values(), best=str(list(loss)[expected.argmin()]))


def average_table(
    results: Mapping[str, Fitted],
    name: str,
    samples: Mapping[str, Any],
    absent: float | None,
    model_priors: ModelPriors,
    level: float,
) -> "Table":
    """`samples` holds equally weighted values for each model that has the quantity. In the others it is `absent`."""
    from astropy.units import Quantity

    if not 0 < level < 1:
        raise InputError(f"level={level!r} is not a probability: write 90% as 0.9.")
    lacking = np.array([model not in samples for model in results])
    if lacking.all() or (lacking.any() and (absent is None or not np.isfinite(absent))):
        raise InputError(
            f"{name} is not a quantity of {', '.join(np.array(list(results))[lacking])}. Check its name, or give "
            "absent=, the finite value that it has in such a model: 0 for the strength of a component."
        )
    unit = getattr(next(iter(samples.values())), "unit", None) or ""
    values = [Quantity(samples.get(model, [absent]), unit).value for model in results]
    if not all(own.ndim == 1 and own.size and np.isfinite(own).all() for own in values):
        raise InputError(f"{name} must give one finite number for each sample of each model.")
    _, log_posterior, errors = _log_posterior(results, model_priors)
    probability, sizes = softmax(log_posterior), np.array([len(own) for own in values])
    pooled, weights = np.concatenate(values), np.repeat(probability / sizes, sizes)
    order, mean = np.argsort(pooled), weights @ pooled
    places = np.searchsorted(np.cumsum(weights[order]), [0.5, (1 - level) / 2, (1 + level) / 2])
    median, lower, upper = pooled[order[places.clip(max=len(pooled) - 1)]]
    between = (perturbed_probabilities(log_posterior, errors) @ [own.mean() for own in values]).std()
    # The samples were drawn from about as many effective ones, which doubles their variance.
    within = 2 * probability**2 @ [own.var() / len(own) for own in values]
    numbers = {"median": median, "lower": lower, "upper": upper, "mean": mean}
    numbers |= {"mean_error": np.sqrt(between**2 + within), "sd": np.sqrt(weights @ (pooled - mean) ** 2)}
    columns = {"quantity": name, **numbers, "probability_absent": probability[lacking].sum()}
    table = table_of({key: [value] for key, value in columns.items()}, results.values(), level=level)
    for key in numbers:
        table[key].unit = unit or None
    return table
