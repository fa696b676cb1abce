"""Carries out the costly steps of a fit: on workers, within a time limit, and with a checkpoint."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.nested import NestedRun, advance
from bxa_plus.evidence.target import Target
from bxa_plus.evidence.workers import Workers
from bxa_plus.likelihood.problem import Problem
from bxa_plus.likelihood.protocols import Precision, SharedPoints
from bxa_plus.storage import hdf5
from bxa_plus.storage.fingerprint import fingerprint
from bxa_plus.storage.records import record

# Nested sampling first reports back after this many seconds, and a checkpoint is written at most as often.
INTERVAL = 1.0
LONGEST_TURN = 8
# Writing checkpoints takes at most this share of the time.
SAVE_SHARE = 0.05

Progress = Callable[[str], None]


class OutOfTimeError(Exception):
    pass


@record("checkpoint")
class Checkpoint:
    """A fit is deterministic, so the results of its costly steps are all that it needs to resume."""

    identity: str
    seed: int
    runs: dict[str, NestedRun]
    evaluations: dict[str, tuple[Array, ...]]


def problem_identity(problem: Problem) -> str:
    """It includes values of ln L, which catch a change inside a user's function."""
    values = problem.log_likelihood(problem.prior_draws(16))
    return fingerprint((problem.names, problem.priors, problem.likelihood, values.astype(np.float32)))


def open_checkpoint(path: str | os.PathLike[str], identity: str, seed: int | None, fresh_seed: int) -> Checkpoint:
    if not Path(path).exists():
        return Checkpoint(identity, fresh_seed, {}, {})
    stored = hdf5.read(path)
    if not isinstance(stored, Checkpoint):
        raise InputError(f"{path} is not a checkpoint, and would be lost: give checkpoint= another name.")
    if stored.identity != identity or seed not in (None, stored.seed):
        raise InputError(
            f"The checkpoint {path} is of another fit: the data, model, priors, live points or seed have changed. "
            "Delete it, or give checkpoint= another name."
        )
    return stored


class Supervisor:
    def __init__(
        self,
        workers: Workers,
        progress: Progress | None = None,
        time_limit: float | None = None,
        checkpoint: tuple[str | os.PathLike[str], Checkpoint] | None = None,
    ) -> None:
        self._workers, self._progress = workers, progress
        self._start = time.perf_counter()
        self._deadline = self._start + (np.inf if time_limit is None else time_limit)
        self._path = checkpoint[0] if checkpoint else None
        self._state = checkpoint[1] if checkpoint else Checkpoint("", 0, {}, {})
        self._next_save = time.perf_counter() + INTERVAL
        self.runs: list[NestedRun] = []
        self.stage = ""
        self.calls = 0

    def target(self, problem: Problem, precision: Precision) -> Target:
        return Target(problem, problem.data[None], precision, lambda _, at: _SupervisedSurface(self, problem, at))

    def explore(self, target: Target, planned: list[NestedRun]) -> list[NestedRun]:
        self.runs = [self._state.runs.get(str(run.seed), run) for run in planned]
        self.calls += sum(run.calls for run in self.runs)
        while waiting := [index for index, run in enumerate(self.runs) if not run.finished]:
            # Workers wait for each other after each turn, so turns lengthen as the fit goes on.
            turn = INTERVAL * np.clip(2 * (time.perf_counter() - self._start), 1, LONGEST_TURN)
            seconds = min(turn, self._deadline - time.perf_counter())
            items = [(target.precision, self.runs[index], seconds) for index in waiting]
            for index, run in zip(waiting, self._workers.map(_advance, target.problem, items), strict=True):
                self.calls += run.calls - self.runs[index].calls
                self.runs[index] = self._state.runs[str(run.seed)] = run
            self.stage = f"nested sampling, ln Z > {max(run.log_evidence for run in self.runs):.1f}"
            self._tick()
        return self.runs

    def evaluate(self, task: Any, problem: Problem, items: list[Any], calls: int) -> tuple[Array, ...]:
        """The results of `task` for the items, joined along the axis of points."""
        self.calls += calls
        key = fingerprint((task.__name__, self.runs[0].seed, [item[1:] for item in items])) if self._path else ""
        if key in self._state.evaluations:
            return self._state.evaluations[key]
        parts = []
        for part in self._workers.map(task, problem, items):
            parts.append(part)
            self._tick()
        result = tuple(np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
        if self._path:
            self._state.evaluations[key] = result
        return result

    def save(self) -> None:
        if self._path:
            start = time.perf_counter()
            hdf5.write(self._path, self._state, overwrite=True)
            self._next_save = time.perf_counter() + max(INTERVAL, (time.perf_counter() - start) / SAVE_SHARE)

    def _tick(self) -> None:
        if self._progress:
            self._progress(f"{self.stage}, {self.calls:,} calls")
        if time.perf_counter() > self._next_save:
            self.save()
        if time.perf_counter() > self._deadline:
            raise OutOfTimeError


class _SupervisedSurface:
    """The pieces do not depend on the number of workers, since their shape affects rounding."""

    def __init__(self, supervisor: Supervisor, problem: Problem, precision: Precision) -> None:
        self._supervisor, self._problem, self._precision = supervisor, problem, precision
        self._piece = 12 if problem.is_looped else 512

    def _split(self, size: int, *arrays: Array) -> list[Any]:
        starts = range(0, arrays[0].shape[1], size)
        return [(self._precision, *(array[:, start : start + size] for array in arrays)) for start in starts]

    def __call__(self, theta: Array) -> Array:
        return self._supervisor.evaluate(_values, self._problem, self._split(self._piece, theta), theta.shape[1])[0]

    def derivatives(self, theta: Array, steps: Array) -> tuple[Array, Array]:
        each = 2 * theta.shape[2] + 1
        items = self._split(max(self._piece // each, 1), theta, steps)
        gradient, curvature = self._supervisor.evaluate(_derivatives, self._problem, items, each * theta.shape[1])
        return gradient, curvature

    def shared(self, theta: Array) -> SharedPoints:
        return self._problem.observed(self._precision).shared(theta)


def _advance(problem: Problem, item: tuple[Precision, NestedRun, float]) -> NestedRun:
    return advance(Target(problem, problem.data[None], item[0]), *item[1:])


def _values(problem: Problem, item: tuple[Precision, Array]) -> tuple[Array]:
    return (problem.observed(item[0])(item[1]),)


def _derivatives(problem: Problem, item: tuple[Precision, Array, Array]) -> tuple[Array, Array]:
    return problem.observed(item[0]).derivatives(*item[1:])
