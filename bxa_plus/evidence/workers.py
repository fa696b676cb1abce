"""Run tasks in this process, in local worker processes or on the ranks of MPI. Results never depend on which."""

import functools
import os
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from bxa_plus.errors import InputError
from bxa_plus.threads import one_blas_thread

T = TypeVar("T")
Task = Callable[[Any, Any], Any]

# With workers=None, processes start only once a job has run for longer than they take to start.
PATIENCE = 3.0
# Less work than this, in seconds, is done faster than it is sent.
WORTH_SENDING = 0.01
MAX_WORKERS = 1024

_COPIES: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Workers:
    """Runs `task(context, item)` for each item. The context is large and is sent to each worker once."""

    def map(self, task: Task, context: Any, items: Sequence[Any]) -> Iterator[Any]:
        return (task(context, item) for item in items)


class _Processes(Workers):
    def __init__(self, count: int, patience: float, cleanup: ExitStack) -> None:
        self._count, self._cleanup = count, cleanup
        self._start_time = time.perf_counter() + patience
        self._seconds_each: dict[Task, float] = {}
        self._sent: tuple[Any, Path] | None = None

    def map(self, task: Task, context: Any, items: Sequence[Any]) -> Iterator[Any]:
        for index, item in enumerate(items):
            left = len(items) - index
            worthwhile = left > 1 and left * self._seconds_each.get(task, 1) > WORTH_SENDING
            if worthwhile and time.perf_counter() >= self._start_time:
                yield from self._send(task, context, items[index:])
                return
            result, self._seconds_each[task] = _timed(task, context, item)
            yield result

    def _send(self, task: Task, context: Any, items: Sequence[Any]) -> Iterator[Any]:
        if self._sent is None or self._sent[0] is not context:
            handle, name = tempfile.mkstemp(dir=self._folder)
            with os.fdopen(handle, "wb") as file:
                cloudpickle.dump(context, file)
            self._sent = context, Path(name)
        together = max(1, min(len(items) // self._count, int(0.05 / max(self._seconds_each.get(task, 1), 1e-6))))
        remote = functools.partial(_run_in_worker, task, self._sent[1])
        for result, seconds in self._executor.map(remote, items, chunksize=together):
            self._seconds_each[task] = seconds
            yield result

    @functools.cached_property
    def _folder(self) -> str:
        return self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bxa_plus-"))

    @functools.cached_property
    def _executor(self) -> Any:
        import loky

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        # The timeout lets workers end by themselves if this process is killed.
        executor = loky.ProcessPoolExecutor(self._count, timeout=60, env=one_thread)
        self._cleanup.callback(executor.shutdown, kill_workers=True)
        return executor


def _timed(task: Task, context: Any, item: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return task(context, item), time.perf_counter() - start


@functools.lru_cache(maxsize=1)
def _received(path: Path) -> Any:
    return cloudpickle.loads(path.read_bytes())


def _run_in_worker(task: Task, path: Path, item: Any) -> tuple[Any, float]:
    return _timed(task, _received(path), item)


class _Ranks(Workers):
    """Rank 0 leads and works. The others serve until it has the answer."""

    def __init__(self, world: Any) -> None:
        self._world, self._context = world, None

    def map(self, task: Task, context: Any, items: Sequence[Any]) -> Iterator[Any]:
        size = self._world.size
        # Waves let progress and checkpoints advance within a long list.
        wave = size * max(1, len(items) // (20 * size))
        for start in range(0, len(items), wave):
            batch = items[start : start + wave]
            order = (task, batch) if context is self._context else (task, batch, context)
            self._context = context
            self._world.bcast(cloudpickle.dumps(order))
            shares = [_value(share) for share in self._world.gather(self._my_share(task, batch))]
            yield from (shares[index % size][index // size] for index in range(len(batch)))

    def _my_share(self, task: Task, items: Sequence[Any]) -> bytes:
        return _outcome(lambda: [task(self._context, item) for item in items[self._world.rank :: self._world.size]])

    def run(self, job: Callable[[Workers], T]) -> T:
        if self._world.rank == 0:
            outcome = _outcome(lambda: job(self))
            self._world.bcast(None)
        else:
            while (order := self._world.bcast(None)) is not None:
                task, items, *context = cloudpickle.loads(order)
                self._context = context[0] if context else self._context
                self._world.gather(self._my_share(task, items))
            outcome = b""
        result = _value(self._world.bcast(outcome))
        if self._world.rank:
            _COPIES[id(result)] = result
        return result


def _outcome(compute: Callable[[], Any]) -> bytes:
    """An error must reach every rank, or the others would wait for ever."""
    try:
        return cloudpickle.dumps((compute(), None))
    except Exception as error:
        return cloudpickle.dumps((None, error))


def _value(outcome: bytes) -> Any:
    value, error = cloudpickle.loads(outcome)
    if error is not None:
        raise error
    return value


def is_follower(result: Any) -> bool:
    """Whether this is a copy of what rank 0 computed, and rank 0 will write."""
    return _COPIES.get(id(result)) is result


def mpi_world() -> Any:
    """MPI's communicator if mpiexec started several ranks, and else None."""
    if max(int(os.environ.get(name, 1)) for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")) < 2:
        return None
    try:
        from mpi4py import MPI
    except ImportError as error:
        raise InputError(
            "Several MPI ranks were started, but mpi4py is missing, so each would repeat the same work. "
            "Install mpi4py, or pass workers= to let each rank work alone."
        ) from error
    return MPI.COMM_WORLD if MPI.COMM_WORLD.size > 1 else None


def run_job(job: Callable[[Workers], T], workers: int | None, identity: Callable[[], str]) -> T:
    """Call `job` with its workers. Under MPI every rank gets the result, and all must bring the same `identity`."""
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers={workers!r} is not a number of processes: give 1 to {MAX_WORKERS}, or None.")
    with ExitStack() as cleanup:
        cleanup.enter_context(one_blas_thread())
        if workers is None and (world := mpi_world()) is not None:
            if len(set(world.allgather(identity()))) > 1:
                raise InputError(
                    "The MPI ranks hold different problems, so they cannot share one job. "
                    "Pass workers=1 to let each rank work alone."
                )
            return _Ranks(world).run(job)
        if workers is None:
            count, patience = _usable_cores(), PATIENCE
        else:
            count, patience = workers, 0.0
        return job(_Processes(count, patience, cleanup) if count > 1 else Workers())


@functools.cache
def _usable_cores() -> int:
    import loky

    return loky.cpu_count()
