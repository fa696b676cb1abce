"""Work through blocks of simulations, with progress and a checkpoint."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.seeds import checked_seed
from bxa_plus.evidence.workers import Task, Workers
from bxa_plus.storage import hdf5
from bxa_plus.storage.records import record

MAX_FITS = 10**8
# At most this share of a run goes into writing its checkpoint.
WRITING_SHARE = 0.03

Block = tuple[int, int, int]


@record("simulation-checkpoint")
class SimulationCheckpoint:
    """What each finished block gave."""

    identity: str
    seed: int
    blocks: dict[str, Array]


def stored_checkpoint(path: str | os.PathLike[str] | None) -> SimulationCheckpoint | None:
    if not (path and Path(path).exists()):
        return None
    if not isinstance(stored := hdf5.read(path), SimulationCheckpoint):
        raise InputError(
            f"{path} is not a checkpoint of simulations, and would be lost: give checkpoint= another name."
        )
    return stored


class Run:
    """One call's seed, workers, progress and checkpoint."""

    def __init__(
        self,
        workers: Workers,
        seed: int | None,
        progress: Callable[[int, int, str], None],
        checkpoint: str | os.PathLike[str] | None,
        identity: Callable[[], str],
    ) -> None:
        self._workers, self._progress, self._path, self._next_write = workers, progress, checkpoint, 0.0
        self._state = SimulationCheckpoint(identity() if checkpoint else "", checked_seed(seed), {})
        if stored := stored_checkpoint(checkpoint):
            if stored.identity != self._state.identity or seed not in (None, stored.seed):
                raise InputError(
                    f"The checkpoint {checkpoint} is of other simulations: the fits, the truth or the seed have "
                    "changed. Delete it, or give checkpoint= another name."
                )
            self._state = stored
        self.seed = self._state.seed
        self._write()

    def blocks(self, stage: str, task: Task, job: Any, blocks: Sequence[Block]) -> Iterator[tuple[Block, Array]]:
        """Each block is a number, a first replicate and a stop. `stage` is unique within the run."""
        finished = self._state.blocks
        pending = self._workers.map(task, job, [block for block in blocks if f"{stage} {block}" not in finished])
        done, total = 0, sum(stop - start for _, start, stop in blocks)
        self._progress(done, total, stage)
        for block in blocks:
            if (found := finished.get(key := f"{stage} {block}")) is None:
                found = next(pending)
                if self._path:
                    finished[key] = found
                    if time.perf_counter() > self._next_write or block == blocks[-1]:
                        self._write()
            self._progress(done := done + block[2] - block[1], total, stage)
            yield block, found

    def _write(self) -> None:
        if self._path:
            start = time.perf_counter()
            hdf5.write(self._path, self._state, overwrite=True)
            self._next_write = start + (time.perf_counter() - start) / WRITING_SHARE


def blocks_of(tasks: int, numbers: range, step: int) -> list[Block]:
    return [(task, start, min(start + step, numbers.stop)) for start in numbers[::step] for task in range(tasks)]


def checked_count(n: int, fits_each: int = 1, fewest: int = 1) -> int:
    most = MAX_FITS // fits_each
    if not isinstance(n, int | np.integer) or not fewest <= n <= most:
        raise InputError(f"n={n!r} is not usable: ask for {fewest} to {most:,} simulations.")
    return int(n)
