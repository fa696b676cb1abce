"""Error probabilities that are conditional on how strong the evidence is (Berger, Brown & Wolpert 1994)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.special import expit

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.selection.fitted import Fitted
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.tables import table_of_rows

if TYPE_CHECKING:
    from astropy.table import Table


class Simulated(Protocol):
    @property
    def comparison(self) -> Mapping[str, Fitted]: ...

    @property
    def truth(self) -> str: ...

    @property
    def log_evidence(self) -> Array: ...

    @property
    def reliable(self) -> Array: ...


def conditional_error(calibration: Simulated, alternative: str | None = None, null: str | None = None) -> "Table":
    """Choose the model with the larger p-value against the other, and give the chance that this choice is wrong.

    Where that choice and the Bayes factor disagree, the decision is "undecided".
    """
    pair = Pair.of(calibration.comparison, alternative, null)
    if pair.null.problem.likelihood.is_profile:
        raise InputError("Conditional errors need a probability of the data, which wstat is not: model the background.")
    if calibration.truth != "prior" and any(result.problem.names for result in pair.both):
        raise InputError("Conditional errors are averages over the priors: calibrate with truth='prior'.")
    both = [list(calibration.comparison).index(name) for name in pair.names]
    under_alternative, under_null = calibration.log_evidence[both][..., both] @ [1, -1]
    value, error = pair.log_bayes_factor
    p_null, p_alternative = (
        (exceeds.sum() + 1) / (exceeds.size + 1) for exceeds in (under_null >= value, under_alternative <= value)
    )
    rejects = p_null <= p_alternative
    decision, chance = pair.names[0 if rejects else 1], expit(-abs(value))
    if rejects != (value > 0):
        decision, chance = "undecided", np.nan
    sound = calibration.reliable[both][..., both].mean() > 0.99
    row = decision, chance, chance * (1 - chance) * error, p_null, p_alternative, sound
    names = "decision error_probability error_probability_error p_null p_alternative reliable"
    return table_of_rows(names, [row], pair.both, **pair.meta)
