"""The two models that a Bayes factor is about."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bxa_plus.errors import InputError
from bxa_plus.selection.fitted import Estimate, Fitted, log_evidence

NESTING_TOLERANCE = 0.01


class Pair(NamedTuple):
    """B10 is the evidence of `alternative` over that of `null`."""

    names: tuple[str, str]
    alternative: Fitted
    null: Fitted

    @classmethod
    def of(cls, results: Mapping[str, Fitted], alternative: str | None, null: str | None) -> "Pair":
        """Models that are not named are the best ones. If neither is, the one with fewer parameters is the null."""
        for name in (alternative, null):
            if name is not None and not (isinstance(name, str) and name in results):
                raise InputError(f"{name!r} is not the name of a model here: choose from {', '.join(results)}.")
        if len(results) < 2 or (null is not None and alternative == null):
            raise InputError("A Bayes factor needs two different models: compare at least two, and name each once.")
        ranked = sorted(results, key=lambda name: -results[name].evidence.log_evidence)
        others = [name for name in ranked if name not in (alternative, null)]
        if alternative is None and null is None:
            null, alternative = sorted(
                (name for name in results if name in others[:2]), key=lambda name: len(results[name].problem.names)
            )
        names = others[0] if alternative is None else alternative, others[0] if null is None else null
        return cls(names, results[names[0]], results[names[1]])

    @property
    def both(self) -> tuple[Fitted, Fitted]:
        return self.alternative, self.null

    @property
    def by_name(self) -> dict[str, Fitted]:
        return dict(zip(self.names, self.both, strict=True))

    @property
    def meta(self) -> dict[str, Any]:
        return {"alternative": self.names[0], "null": self.names[1]}

    def coincide_at(self, column: int, value: float) -> bool:
        """Whether the alternative has the null's likelihood when the parameter in this column takes this value."""
        problem, evidence, null = self.alternative.problem, self.alternative.evidence, self.null.problem
        if not set(null.names) < set(problem.names):
            return False
        theta = evidence.theta[evidence.draws(8, np.random.default_rng(0))]
        expected = null.log_likelihood(theta[:, [problem.names.index(name) for name in null.names]])
        theta[:, column] = value
        return np.allclose(problem.log_likelihood(theta), expected, rtol=0, atol=NESTING_TOLERANCE)

    def favoured(self, log_factor: Estimate) -> str:
        return self.names[0 if log_factor.value > 0 else 1]

    @property
    def log_bayes_factor(self) -> Estimate:
        return log_evidence(self.alternative).minus(log_evidence(self.null))
