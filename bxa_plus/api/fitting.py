"""Compute the evidence of one problem."""

import logging
import os
from typing import Any

from bxa_plus.api.result import Result
from bxa_plus.errors import InputError
from bxa_plus.evidence.integrate import integrate
from bxa_plus.evidence.seeds import checked_seed
from bxa_plus.evidence.supervisor import Supervisor, open_checkpoint, problem_identity
from bxa_plus.evidence.workers import Workers, run_job
from bxa_plus.likelihood.problem import Problem
from bxa_plus.report.progress import progress_bar
from bxa_plus.storage.fingerprint import fingerprint

logger = logging.getLogger("bxa_plus")


def fit(
    problem: Problem,
    seed: int | None = None,
    workers: int | None = None,
    live_points: int | None = None,
    *,
    time_limit: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """The evidence and posterior of `problem`. The same `seed` gives the same result for any `workers`.

    With `workers=None`, a fit that lasts more than a few seconds spreads over the cores, and the ranks of mpiexec
    share it. `live_points` is for each nested-sampling run. After `time_limit` seconds the result is returned marked
    unreliable. A fit with a `checkpoint` file resumes from it.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"fit needs one Problem, not a {type(problem).__name__}: for several, use compare.")
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"time_limit={time_limit!r} is not usable: give a positive number of seconds, or None.")

    def identity() -> str:
        return fingerprint((problem_identity(problem), live_points))

    def job(pool: Workers) -> Result:
        if checkpoint is None:
            return fit_on(pool, "Fit", problem, checked_seed(seed), live_points, progress, time_limit=time_limit)
        state = open_checkpoint(checkpoint, identity(), seed, checked_seed(seed))
        options = {"time_limit": time_limit, "checkpoint": (checkpoint, state)}
        return fit_on(pool, "Fit", problem, state.seed, live_points, progress, **options)

    return run_job(job, workers, identity)


def fit_on(
    pool: Workers,
    title: str,
    problem: Problem,
    seed: int,
    live_points: int | None,
    progress: bool | None,
    **options: Any,
) -> Result:
    with progress_bar(title, progress) as update:
        supervisor = Supervisor(pool, lambda status: update(status=status), **options)
        try:
            evidence, checked = integrate(problem, seed, live_points, supervisor)
        finally:
            supervisor.save()
    if evidence.doubts:
        logger.warning("%s is unreliable: %s.", title, "; ".join(evidence.doubts))
    return Result(checked, evidence)
