"""How far the choice among models can be trusted."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bxa_plus.api.comparison import Comparison, compare
from bxa_plus.api.confusion import Confusion
from bxa_plus.api.result import Result
from bxa_plus.api.saving import Storable
from bxa_plus.arrays import Array
from bxa_plus.calibration.confusion import count_choices
from bxa_plus.calibration.engine import Fitted, ReplicateEvidences, data_sums, evidences_of_replicates
from bxa_plus.calibration.replicates import Replicates, checked_truth
from bxa_plus.errors import InputError
from bxa_plus.evidence.seeds import checked_seed
from bxa_plus.evidence.supervisor import problem_identity
from bxa_plus.evidence.workers import Workers, one_blas_thread, run_job
from bxa_plus.likelihood.problem import Problem
from bxa_plus.report.progress import progress_bar
from bxa_plus.storage.records import record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@record("calibration")
class Calibration(Storable):
    """Every model's evidence on spectra simulated from every model. Arrays are (true model, n, fitted model)."""

    comparison: Comparison
    truth: str
    seed: int
    evidences: ReplicateEvidences

    @property
    def models(self) -> list[str]:
        return list(self.comparison)

    @property
    def log_evidence(self) -> Array:
        return self.evidences.log_evidence

    @property
    def log_evidence_error(self) -> Array:
        return self.evidences.error

    @property
    def reliable(self) -> Array:
        return self.evidences.reliable

    def confusion(self, threshold: float = 10) -> Confusion:
        """A case is undecided unless the best model's Bayes factor over the runner-up reaches `threshold`."""
        counts, unreliable = count_choices(self.log_evidence, self.reliable, threshold)
        flags = []
        for result, doubtful in zip(self.comparison.values(), unreliable, strict=True):
            reasons = [f"{doubtful} cases with an unreliable evidence count as undecided"] * bool(doubtful)
            if self.truth == "posterior":
                reasons += ["its posterior is unreliable"] * (not result.reliable) + list(result.warnings)
            flags.append("; ".join(reasons))
        return Confusion(tuple(self.models), self.truth, threshold, counts, tuple(flags))

    def plot_confusion(self, threshold: float = 10) -> "Figure":
        return self.confusion(threshold).plot()

    def problem(self, true: str, index: int, fitted: str) -> Problem:
        """The problem of the model `fitted` on simulation `index` of the model `true`."""
        self._position(fitted)
        return self.comparison[fitted].problem.with_data(self._case(true, index)[1])

    def true_parameters(self, true: str, index: int) -> dict[str, float]:
        theta = self._case(true, index)[0]
        return dict(zip(self.comparison[true].problem.names, theta.tolist(), strict=True))

    def _position(self, name: str) -> int:
        if name not in self.models:
            raise InputError(f"{name!r} is not one of the calibrated models: choose from {', '.join(self.models)}.")
        return self.models.index(name)

    def _case(self, true: str, index: int) -> tuple[Array, Array]:
        row, n = self._position(true), self.log_evidence.shape[1]
        if not 0 <= index < n:
            raise InputError(f"There is no simulation {index}: choose from 0 to {n - 1}.")
        with one_blas_thread():
            theta, data = _generators(self.comparison, self.truth, self.seed)[row].between(index, index + 1)
        if not np.isclose(data_sums(data)[0], self.evidences.data_sums[row, index], rtol=1e-12, atol=0):
            raise InputError(
                "This simulation does not come out as it did, because NumPy's generator or the model has changed: "
                "calibrate again."
            )
        return theta[0], data[0]

    def __str__(self) -> str:
        return str(self.confusion())


def calibrate(
    comparison: Comparison | Mapping[str, Problem | Result],
    n: int = 1000,
    truth: str = "posterior",
    seed: int | None = None,
    workers: int | None = None,
    *,
    progress: bool | None = None,
) -> Calibration:
    """Simulate `n` spectra from each model's posterior or prior, and compute every model's evidence on each."""
    truth = checked_truth(truth)
    compared = (
        comparison if isinstance(comparison, Comparison) else compare(comparison, seed, workers, progress=progress)
    )
    if len(compared) < 2:
        raise InputError("A calibration needs at least two models to choose between: add one to the comparison.")
    fitted = [Fitted(result.problem, result.evidence.proposal) for result in compared.values()]

    def job(pool: Workers) -> Calibration:
        chosen = checked_seed(seed)
        with progress_bar("Simulations", progress) as update:
            found = evidences_of_replicates(_generators(compared, truth, chosen), fitted, n, chosen, pool, update)
        return Calibration(compared, truth, chosen, found)

    return run_job(job, workers, lambda: "".join(problem_identity(model.problem) for model in fitted))


def _generators(comparison: Comparison, truth: str, seed: int) -> list[Replicates]:
    return [
        Replicates(result.problem, result.evidence if truth == "posterior" else None, (seed, row, 1))
        for row, result in enumerate(comparison.values())
    ]
