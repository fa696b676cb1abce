"""One line search, prepared from a posterior and then applied alike to data and replicates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bxa_plus.arrays import Array
from bxa_plus.calibration.lines.bank import Bank, prior_weights
from bxa_plus.calibration.lines.continuum import Continuum
from bxa_plus.calibration.lines.grid import Coverage, cell_starts, trial_energies
from bxa_plus.calibration.lines.posterior import Strengths, strengths
from bxa_plus.calibration.lines.profiles import Profiles
from bxa_plus.calibration.lines.significance import BATCH, Statistic, Tail, tail
from bxa_plus.calibration.tails import chernoff_tail
from bxa_plus.likelihood.problem import Problem
from bxa_plus.priors import Prior
from bxa_plus.selection.predictive import Predictive, counts_likelihood

STATISTICS = ("maximum", "average")
METHODS = ("auto", "direct", "importance")
CONTINUUM_DRAWS = 100
# Beyond this T a p-value is of no interest, and that of this T is given as a bound.
LARGEST_T = 64.0
CROSSING_LEVEL, CROSSING_BATCHES = 1.0, 2
# Around the best energy, each step of the grid is divided into this many.
REFINEMENT = 8
# A line beyond this T moves the continuum too far for one Newton step.
STRONG_T, STRONG_REFITS = 25.0, 5


@dataclass(frozen=True, eq=False)
class Search:
    """Bins are joined into cells, which begin at `starts`. `data` holds the observed counts of the cells."""

    coverage: Coverage
    energies: Array
    starts: Array
    profiles: Profiles
    predictive: Predictive
    data: Array
    is_profile: bool

    @classmethod
    def on(
        cls, problem: Problem, theta: Array, span: tuple[float, float] | None, width: float, redshift: float, kind: str
    ) -> "Search":
        likelihood = counts_likelihood(problem, "A line search")
        coverage, predictive = Coverage.of(likelihood, span, redshift), Predictive.of(problem, theta)
        profiles = Profiles.on(problem, theta[:CONTINUUM_DRAWS], coverage.span, width, redshift, kind)
        energies, weak = trial_energies(profiles, coverage, mean := predictive.mean)
        starts = cell_starts(likelihood, weak, mean)
        data = np.add.reduceat(problem.data[: mean.size], starts)
        joined = profiles.joined(starts), predictive.joined(starts)
        return cls(coverage, energies, starts, *joined, data, likelihood.is_profile)

    @cached_property
    def bank(self) -> Bank:
        return Bank.of(self.profiles, self.energies, Continuum.of(self.predictive))

    @cached_property
    def curve(self) -> Array:
        """The data's T at each energy."""
        return self.bank.curves(self.bank.log_ratios(self.data[None]))[0]

    def statistic(self, prior: Prior | None) -> Statistic:
        """The largest T, or with a `prior` on the equivalent width, 2 ln of the mean likelihood ratio."""
        if prior is None:
            return _maximum(self.bank)
        weights = prior_weights(prior, self.bank.equivalent_widths) * self.coverage.prior(self.energies)
        log_weights = np.log(np.maximum(weights, 1e-300)).astype(np.float32)
        return lambda ratios: 2 * logsumexp((ratios + log_weights).reshape(len(ratios), -1), axis=1)

    def global_tail(
        self, statistic: Statistic, precision: float, most: int, method: str, rng: np.random.Generator
    ) -> Tail:
        return self._tail(self.bank, statistic, precision, most, method, rng)

    def local_tail(self, precision: float, most: int, method: str, rng: np.random.Generator) -> Tail:
        """As if the best energy had been the only one tried."""
        bank = self.bank.at(int(self.curve.argmax()))
        return self._tail(bank, _maximum(bank), precision, most, method, rng)

    def _tail(
        self, bank: Bank, statistic: Statistic, precision: float, most: int, method: str, rng: np.random.Generator
    ) -> Tail:
        observed, t = float(statistic(bank.log_ratios(self.data[None]))[0]), float(self.curve.max())
        if beyond := observed > LARGEST_T:
            observed = LARGEST_T
        significance = np.sqrt(np.clip(t, 0, max(observed, 0) + 16))
        found = tail(bank, self.predictive, statistic, observed, significance, precision, most, method, rng)
        return replace(found, is_bound=True, interval=(0.0, found.interval[1])) if beyond else found

    def upcrossings(self, rng: np.random.Generator) -> tuple[float, float]:
        """The mean number of times that a replicate's T rises through CROSSING_LEVEL, and its error."""
        batches = (self.predictive.replicates(BATCH, rng) for _ in range(CROSSING_BATCHES))
        above = np.vstack([self.bank.curves(self.bank.log_ratios(data)) for data in batches]) > CROSSING_LEVEL
        counts = (above[:, 1:] & ~above[:, :-1]).sum(axis=1)
        return float(counts.mean()), float(counts.std() / np.sqrt(counts.size))

    def strengths(self, prior: Prior, level: float) -> tuple[Array, Strengths]:
        """On the trial energies, and on finer ones around the best, where a strong line's posterior is narrow."""
        best = self.curve.argmax()
        near = self.energies[max(best - 2, 0) : best + 3]
        finer = np.linspace(near[:-1], near[1:], REFINEMENT, endpoint=False).ravel()
        energies = np.union1d(self.energies, self.coverage.within(finer))
        energies = energies[self.profiles.weak(energies).sum(axis=1) > 1e-30]
        continuum = Continuum.of(self.predictive, None if self.is_profile else self.data)
        refits = STRONG_REFITS if self.curve.max() > STRONG_T else 1
        return energies, strengths(self.profiles, energies, continuum, self.data, prior, level, refits)


def _maximum(bank: Bank) -> Statistic:
    return lambda ratios: bank.curves(ratios).max(axis=1)


def upcrossing_bound(t: float, upcrossings: float) -> float:
    """Davies' bound on the chance that T reaches `t` anywhere."""
    if (t := min(t, LARGEST_T)) < CROSSING_LEVEL:
        return 1.0
    return min(float(chernoff_tail(t) + upcrossings * np.exp(-(t - CROSSING_LEVEL) / 2)), 1.0)
