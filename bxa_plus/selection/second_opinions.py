"""Every other way to compare two models, side by side."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bxa_plus.errors import InputError
from bxa_plus.evidence.weights import normalised, relative
from bxa_plus.selection.criteria import QUANTITIES, attempt, opinions, sample_size
from bxa_plus.selection.fitted import Estimate, Fitted, generator, weighted_mean
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.savage_dickey import savage_dickey
from bxa_plus.selection.tables import table_of_rows

if TYPE_CHECKING:
    from astropy.table import Table

# How each model's quantity becomes a number that is positive when it favours the alternative.
CONVERSIONS = {
    "ln Z": ("ln B10", 1.0, ""),
    "-2 ln Z": ("ln B10", -0.5, "ignores the priors; n = {n:g}"),
    "-ln Z": ("ln B10", -1.0, "rough, often off by several; n = {n:g}"),
    "deviance": ("null - alternative", -1.0, "predictive accuracy, not evidence"),
}
TWICE = "uses the data twice, not evidence"


def second_opinions_table(
    pair: Pair, n: float | None, nested_at: Mapping[Any, float] | None, ratios: Sequence[float], seed: int | None
) -> "Table":
    if not (np.ravel(ratios) > 0).all():
        raise InputError(f"ratios={ratios!r} is not usable: give positive likelihood ratios, such as (0.3, 0.1).")
    n, rng = sample_size(pair.alternative, n), generator(seed, pair.alternative)
    nested = attempt(lambda: savage_dickey(pair, nested_at, rng))
    first, second = (opinions(result, n, None, rng) for result in pair.both)
    rows = []
    for method, quantity in QUANTITIES.items():
        label, factor, caution = CONVERSIONS[quantity]
        own = first[method], second[method]
        value, error = Estimate(*own[0][:2]).minus(Estimate(*own[1][:2]))
        failures = [f"{name}: {opinion.note}" for name, opinion in zip(pair.names, own, strict=True) if opinion.note]
        rows.append(
            (method, label, factor * value, abs(factor) * error, next(iter(failures), "") or caution.format(n=n))
        )
    rows.insert(3, ("Savage-Dickey", "ln B10", nested.value, nested.error, nested.note))
    posterior_factor = _log_mean_likelihood(pair.alternative).minus(_log_mean_likelihood(pair.null))
    rows.append(("posterior Bayes factor", "ln(E1[L] / E0[L])", *posterior_factor, TWICE))
    for ratio in np.ravel(ratios):
        found = _chance_of_ratio_below(pair, ratio)
        rows.append(("posterior likelihood ratio", f"Pr(L0 / L1 < {ratio:g})", *found, f"independent draws; {TWICE}"))
    return table_of_rows("method quantity value error note", rows, pair.both, **pair.meta, n=n)


def _log_mean_likelihood(result: Fitted) -> Estimate:
    values, top = relative(result.evidence.log_likelihood)
    mean, error = weighted_mean(values, result.evidence.log_weights)
    return Estimate(float(top + np.log(mean)), error / mean)


def _chance_of_ratio_below(pair: Pair, ratio: float) -> Estimate:
    def exceeds(result: Fitted, other: Fitted, offset: float) -> Estimate:
        order = np.argsort(other.evidence.log_likelihood)
        cumulative = np.append(0, np.cumsum(normalised(other.evidence.log_weights)[order]))
        places = np.searchsorted(other.evidence.log_likelihood[order], result.evidence.log_likelihood + offset)
        return weighted_mean(cumulative[places], result.evidence.log_weights)

    value, error = exceeds(pair.alternative, pair.null, np.log(ratio))
    return Estimate(min(value, 1.0), float(np.hypot(error, exceeds(pair.null, pair.alternative, -np.log(ratio)).error)))
