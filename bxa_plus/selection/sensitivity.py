"""How far a Bayes factor moves when each prior is changed in turn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bxa_plus.errors import InputError
from bxa_plus.evidence.weights import normalised
from bxa_plus.priors import Gaussian, LogUniform, Prior, Uniform
from bxa_plus.selection.fitted import Estimate, Fitted, generator
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.prior_class import evidences_under
from bxa_plus.selection.scales import Scale
from bxa_plus.selection.tables import table_of_rows
from bxa_plus.selection.variations import CHANGES, varied

if TYPE_CHECKING:
    from astropy.table import Table

COLUMNS = "parameter change prior log_bayes_factor log_bayes_factor_error shift best verdict verdict_changes note"
AS_FITTED = ("all", "as fitted")


def sensitivity_table(
    results: Mapping[str, Fitted], pair: Pair, factor: float, scale: Scale, seed: int | None
) -> "Table":
    """A shared prior changes in every model at once. `best` is the best of all `results`."""
    if not 1 < factor <= 100:
        raise InputError(f"factor={factor!r} is not usable: give the change of width, above 1 and at most 100.")
    rng = generator(seed, pair.alternative)
    names = dict.fromkeys(name for r in results.values() for name in r.problem.names[: r.problem.source_size])
    cases = [AS_FITTED, *((name, change) for name in names for change in CHANGES)]
    members = {model: [_member(result, *case, factor) for case in cases] for model, result in results.items()}
    found = {model: evidences_under(results[model], members[model], rng) for model in results}

    def log_factor(row: int) -> Estimate:
        first, second = (Estimate(found[name].log_evidence[row], found[name].error[row]) for name in pair.names)
        return first.minus(second)

    def contenders(row: int) -> set[str]:
        floor = max(each.log_evidence[row] - each.error[row] for each in found.values())
        return {model for model, each in found.items() if each.log_evidence[row] + each.error[row] >= floor}

    rows, base = [], log_factor(0)
    for row, (name, change) in enumerate(cases):
        priors = {model: members[model][row][name] for model in results if members[model][row]}
        if row and not priors:
            note = "not possible: discrete, or at a limit"
            rows.append((name, change, "", np.nan, np.nan, np.nan, "", "", False, note, True))
            continue
        now, best = log_factor(row), max(results, key=lambda model: found[model].log_evidence[row])
        same = set(scale.bands(now)) & set(scale.bands(base)) and contenders(row) & contenders(0)
        cut = [model for model, prior in priors.items() if _share_within(results[model], name, prior) < 0.5]
        kept = [model for model, result in results.items() if name in result.problem.names and model not in priors]
        remarks = {"excludes most of the posterior of": cut, "at its limit, and so unchanged, in": kept}
        note = "; ".join(f"{remark} {', '.join(models)}" for remark, models in remarks.items() if models)
        verdict = scale.verdict(now) + f", for {pair.favoured(now)}" * bool(abs(now.value) > now.error)
        text = " / ".join(dict.fromkeys(map(_described, priors.values())))
        sound = all(each.reliable[row] for each in found.values())
        rows.append((name, change, text, *now, now.value - base.value, best, verdict, not same, note, sound))
    table = table_of_rows(f"{COLUMNS} reliable", rows, results.values(), **pair.meta, scale=scale.source)
    for name in ("log_bayes_factor", "shift"):
        table[name].format = ".2f"
    return table


def _member(result: Fitted, name: str, change: str, factor: float) -> dict[str, Prior]:
    if change not in CHANGES or name not in result.problem.names:
        return {}
    prior = varied(result.problem, result.problem.names.index(name), change, factor)
    return {} if prior is None else {name: prior}


def _share_within(result: Fitted, name: str, prior: Prior) -> float:
    values, (lo, hi) = result.evidence.theta[:, result.problem.names.index(name)], prior.support()
    return float(normalised(result.evidence.log_weights) @ ((lo <= values) & (values <= hi)))


def _described(prior: Prior) -> str:
    if isinstance(prior, Gaussian):
        return f"Gaussian({prior.mean:.4g}, {prior.sd:.4g})"
    if isinstance(prior, Uniform | LogUniform):
        return f"{type(prior).__name__}({prior.lo:.4g}, {prior.hi:.4g})"
    return "same shape, 90% from {:.4g} to {:.4g}".format(*prior.ppf([0.05, 0.95]))
