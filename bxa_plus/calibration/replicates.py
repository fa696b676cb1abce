"""Simulated data sets, which are made again from their seed and never stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.calibration.instrument import Faults
from bxa_plus.errors import InputError
from bxa_plus.evidence.integrate import Evidence
from bxa_plus.evidence.weights import normalised
from bxa_plus.likelihood.problem import Problem

TRUTHS = ("posterior", "prior")
# Replicates are drawn in whole batches, so that each is the same however many are asked for.
BATCH = 50


@dataclass(frozen=True, eq=False)
class Replicates:
    """An endless series of data sets from `problem`, with parameters from `posterior`, or from the prior if None.

    Parameters in `values` are held there. `log_weights` replaces the posterior's own.
    """

    problem: Problem
    posterior: Evidence | None
    seed: tuple[int, ...]
    values: Mapping[str, float] = field(default_factory=dict)
    faults: Faults = field(default_factory=Faults)
    log_weights: Array | None = None

    def __post_init__(self) -> None:
        for name, value in self.values.items():
            if name not in self.problem.names:
                raise InputError(f"{name!r} is not a parameter of the true model: choose from {self.problem.names}.")
            if not np.isfinite(value):
                raise InputError(f"The true value of {name} is {value}: give a finite number.")

    @cached_property
    def _cumulative(self) -> Array:
        assert self.posterior is not None
        return np.cumsum(normalised(self.posterior.log_weights if self.log_weights is None else self.log_weights))[:-1]

    @cached_property
    def _simulated(self) -> Problem:
        return self.faults.applied(self.problem)

    def between(self, start: int, stop: int) -> tuple[Array, Array]:
        """The true parameters and the data of these replicates."""
        batches = [self._batch(number) for number in range(start // BATCH, -(-stop // BATCH))]
        theta, data = (np.concatenate(parts)[start % BATCH :][: stop - start] for parts in zip(*batches, strict=True))
        return theta, data.astype(float)

    def parameters(self, n: int) -> Array:
        """The true parameters of the first `n` replicates."""
        return np.concatenate([self._truths(number)[0] for number in range(-(-n // BATCH))])[:n]

    def _batch(self, number: int) -> tuple[Array, Array]:
        theta, rng = self._truths(number)
        return theta, self.faults.with_outliers(self.problem, self._simulated.simulate(theta, rng), rng)

    def _truths(self, number: int) -> tuple[Array, np.random.Generator]:
        rng = np.random.default_rng([*self.seed, number])
        if self.posterior is None:
            theta = self.problem.from_normal(rng.standard_normal((BATCH, len(self.problem.names))))
        else:
            theta = self.posterior.theta[np.searchsorted(self._cumulative, rng.random(BATCH))]
        for name, value in self.values.items():
            theta[:, self.problem.names.index(name)] = value
        return theta, rng


def checked_choice(option: str, value: str, choices: tuple[str, ...]) -> str:
    if (choice := str(value).strip().lower().replace("-", "_").replace(" ", "_")) not in choices:
        raise InputError(f"{option}={value!r} is not known: choose from {', '.join(choices)}.")
    return choice


def checked_probability(option: str, value: float) -> float:
    if not 0 < value < 1:
        raise InputError(f"{option}={value!r} is not a probability between 0 and 1: write 5% as 0.05.")
    return float(value)
