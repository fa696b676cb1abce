"""Simulated data sets, which are made again from their seed and never stored."""

from functools import cached_property

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.integrate import Evidence
from bxa_plus.evidence.weights import normalised
from bxa_plus.likelihood.problem import Problem
from bxa_plus.storage.records import record

TRUTHS = ("posterior", "prior")
# Replicates are drawn in whole batches, so that each is the same however many are asked for.
BATCH = 50


@record("replicates")
class Replicates:
    """An endless series of data sets from `problem`, with parameters from `posterior`, or from the prior if None."""

    problem: Problem
    posterior: Evidence | None
    seed: tuple[int, ...]

    @cached_property
    def _cumulative(self) -> Array:
        assert self.posterior is not None
        return np.cumsum(normalised(self.posterior.log_weights))[:-1]

    def between(self, start: int, stop: int) -> tuple[Array, Array]:
        """The true parameters and the data of these replicates."""
        batches = [self._batch(number) for number in range(start // BATCH, -(-stop // BATCH))]
        theta, data = (np.concatenate(parts)[start % BATCH :][: stop - start] for parts in zip(*batches, strict=True))
        return theta, data.astype(float)

    def _batch(self, number: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([*self.seed, number])
        if self.posterior is None:
            theta = self.problem.from_normal(rng.standard_normal((BATCH, len(self.problem.names))))
        else:
            theta = self.posterior.theta[np.searchsorted(self._cumulative, rng.random(BATCH))]
        return theta, self.problem.simulate(theta, rng)


def checked_truth(truth: str) -> str:
    if (choice := str(truth).strip().lower()) not in TRUTHS:
        raise InputError(f"truth={truth!r} is not known: choose {' or '.join(TRUTHS)}.")
    return choice
