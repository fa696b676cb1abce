"""The evidence of one model under each of many priors.

The model is fitted once under a prior that covers them all. Rounds of importance sampling then go where members are
still short of samples, and every round scores all members on the same points. What remains is split and fitted again.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.evidence.mixture import Mixture
from bxa_plus.evidence.weights import resample
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import Prior, as_prior
from bxa_plus.selection.class_scores import Scores, score_members
from bxa_plus.selection.fitted import Fit, Fitted, cheapest_precision, column_of, fit_afresh
from bxa_plus.selection.prior_geometry import Envelope, is_discrete
from bxa_plus.selection.reweighting import ENOUGH, prior_key, reweighted
from bxa_plus.selection.umbrella import draw_from, umbrella
from bxa_plus.threads import one_blas_thread

ROUNDS = 14
# A round that gives a member fewer effective samples is too noisy to be weighted by their number.
WORTH_KEEPING = 200
# Rounds are pilots until the draws that would settle most members fall under a budget, which each pilot raises.
PILOT_DRAWS, GROWTH, MOST_DRAWS = 2000, 3, 65_536
# A fit looks for every peak down to about this far below its ln Z. Members that lie deeper could hide one.
EXPLORED_DEPTH = 10.0
# Up to this many deep members are each fitted. Of more, which border on each other, the deepest is fitted as a check.
FEW = 12
CHECKED_POINTS = 8


class Evidences(NamedTuple):
    log_evidence: Array
    error: Array
    reliable: Array


def evidences_under(result: Fitted, members: Sequence[Mapping[Any, Any]], rng: np.random.Generator) -> Evidences:
    """Each member maps parameters to priors. Other parameters keep theirs."""
    problem = result.problem
    priors = [[prior] for prior in problem.priors]
    places = [{prior_key(prior): 0} for prior in problem.priors]
    seen: dict[tuple[int, Hashable], int] = {}
    choices = np.zeros((len(members), len(priors)), dtype=int)
    for row, member in zip(choices, members, strict=True):
        for parameter, given in member.items():
            column = column_of(problem, parameter)
            key = column, prior_key(as_prior(given, problem.names[column]))
            if key not in seen:
                checked = problem.with_priors({parameter: given}).priors[column]
                seen[key] = places[column].setdefault(prior_key(checked), len(priors[column]))
                priors[column] += [checked] * (seen[key] == len(priors[column]))
            row[column] = seen[key]
    distinct, inverse = np.unique(choices, axis=0, return_inverse=True)
    with one_blas_thread():
        values, errors, reliable = _Class(result, priors, rng).solve(distinct)[inverse.ravel()].T
    return Evidences(values, errors, reliable.astype(bool))


class _Class:
    """A member is a row of indices into each parameter's list of `priors`, where 0 is the fitted prior."""

    def __init__(self, result: Fitted, priors: list[list[Prior]], rng: np.random.Generator) -> None:
        self.result, self.priors, self.rng = result, priors, rng

    def solve(self, members: Array) -> Array:
        """A row of ln Z, its error and its reliability for each member."""
        original = ~members.any(axis=1)
        found = np.full((len(members), 3), np.nan)
        found[original] = _row(self.result)
        if (~original).sum() <= 2:
            found[~original] = self._singly(members[~original])
            return found
        varied = [column for column, indices in enumerate(members.T) if np.ptp(indices)]
        used = {column: [self.priors[column][i] for i in np.unique(members[:, column])] for column in varied}
        if not any(is_discrete(prior) for priors in used.values() for prior in priors):
            envelopes = {column: Envelope(priors) for column, priors in used.items()}
            cover = fit_afresh(self._problem(members[0], envelopes), self.rng)
            if not cover.evidence.doubts:
                found[~original] = self._checked(members[~original], cover, envelopes)
        left = np.flatnonzero(np.isnan(found[:, 0]))
        for part in self._halves(left, members) if len(left) > len(members) / 2 else [left][: len(left)]:
            found[part] = self.solve(members[part])
        return found

    def _problem(self, member: Array, envelopes: Mapping[int, Prior]) -> Problem:
        priors = (envelopes.get(column, self.priors[column][index]) for column, index in enumerate(member))
        return replace(self.result.problem, priors=tuple(priors))

    def _singly(self, members: Array) -> Array:
        names, rows = self.result.problem.names, []
        for member in members:
            priors = {names[column]: self.priors[column][index] for column, index in enumerate(member) if index}
            rows.append(_row(reweighted(self.result, priors, int(self.rng.integers(2**31)))))
        return np.reshape(rows, (-1, 3))

    @staticmethod
    def _halves(rows: Array, members: Array) -> list[Array]:
        column = max(members[rows].T, key=lambda indices: len(np.unique(indices)))
        return np.array_split(rows[np.argsort(column, kind="stable")], 2)

    def _checked(self, members: Array, cover: Fit, envelopes: Mapping[int, Envelope]) -> Array:
        """NaN stands for a member that is not settled."""
        found = self._sampled(members, cover, envelopes)
        deep = np.flatnonzero(found[:, 0] < cover.evidence.log_evidence - EXPLORED_DEPTH)
        if len(deep) <= FEW:
            found[deep] = self._singly(members[deep])
        else:
            deepest = deep[found[deep, 0].argmin()]
            value, error, reliable = self._singly(members[[deepest]])[0]
            if not reliable or abs(value - found[deepest, 0]) > 4 * np.hypot(error, found[deepest, 1]):
                found[deep] = np.nan
        return found

    def _sampled(self, members: Array, cover: Fit, envelopes: Mapping[int, Envelope]) -> Array:
        problem, evidence = cover
        assert evidence.proposal is not None
        guard = Mixture.joined([(0.2, Mixture.prior(1, len(problem.names))), (0.8, evidence.proposal.widened(2))])
        # Over its rounds, each member sums its effective samples, these times ln Z, and the squared errors of that.
        sums, pending = np.zeros((3, len(members))), np.arange(len(members))

        def wanted() -> Array:
            return np.maximum(ENOUGH - sums[0, pending], WORTH_KEEPING)

        def score(z: Array, log_weights: Array) -> Scores:
            without_prior = log_weights - sum(prior.log_density_at(z[:, c]) for c, prior in envelopes.items())
            priors = {column: self.priors[column] for column in envelopes}
            return score_members(members[pending], wanted(), priors, problem.from_normal(z), without_prior)

        z, log_weights, budget = evidence.z, evidence.log_weights, PILOT_DRAWS
        for number in range(ROUNDS + 1):
            values, errors, reached, pooled = score(z, log_weights)
            good = reached >= WORTH_KEEPING
            count = reached[good]
            sums[:, pending[good]] += [count, count * values[good], (count * errors[good]) ** 2]
            short = sums[0, pending] < ENOUGH
            if number == ROUNDS or not (pending := pending[short]).size:
                break
            needed = 1.1 * len(z) * np.quantile(wanted() / reached[short].clip(1), 0.5)
            size = max(int(needed), PILOT_DRAWS) if needed < budget else PILOT_DRAWS
            budget = min(GROWTH * (PILOT_DRAWS if needed < budget else budget), MOST_DRAWS)
            if not number:
                # Nested sampling has passed through the places that members far from the peak need.
                passed = np.vstack([run.z for run in evidence.runs])
                more = score(passed, np.concatenate([run.log_weights for run in evidence.runs])).pooled
                z, pooled = np.vstack([z, passed]), np.append(pooled, more)
            if not pooled.any():
                break
            precision = cheapest_precision(problem, problem.from_normal(z[resample(pooled, CHECKED_POINTS, self.rng)]))
            z, log_weights = draw_from(umbrella(problem, z, pooled, guard, self.rng), size, self.rng)
            log_weights += problem.observed(precision)(problem.from_normal(z[None]))[0]
        total = np.where(sums[0] >= ENOUGH, sums[0], np.nan)
        return np.column_stack([sums[1], np.sqrt(sums[2]), total]) / total[:, None]


def _row(result: Fitted) -> tuple[float, float, bool]:
    return result.evidence.log_evidence, result.evidence.error, not result.evidence.doubts
