"""Run each task in a child process, so that a crash or a hang costs that task alone, under any executor."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle

# A kill from outside says little about the task, and a crash says much.
ATTEMPTS_IF_KILLED, ATTEMPTS_IF_CRASHED = 5, 2
START_SECONDS = 600
IDLE_SECONDS = 120
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A child is not one of MPI's ranks.
MPI_PREFIXES = ("OMPI_", "PMI_", "PMIX_")
CHILD = "import sys; sys.path[:0] = sys.argv[2:]; from bxa_plus.survey.isolation import serve; serve(int(sys.argv[1]))"


class Job(NamedTuple):
    """`task` is a pickled function of one item. `token` is the same for all tasks of one run.

    `paths` and `folder` are the caller's import path and working folder.
    """

    token: str
    task: bytes
    paths: tuple[str, ...]
    folder: str
    time_limit: float


class Failure(NamedTuple):
    message: str


class _Child:
    def __init__(self, job: Job) -> None:
        self.pipe, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(MPI_PREFIXES)}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", CHILD, str(theirs.fileno()), *job.paths],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=job.folder if os.path.isdir(job.folder) else None,
                env=environment | ONE_THREAD,
            )
        self.is_ready, self.is_busy = False, True

    def ask(self, message: Any, seconds: float) -> Any:
        self.pipe.send_bytes(cloudpickle.dumps(message))
        if not self.pipe.poll(seconds):
            raise TimeoutError
        return self.pipe.recv()

    def end(self) -> int:
        """The exit status. A child that has closed its pipe gets a moment to give its own."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1 if self.is_busy and self.pipe.poll() else 0)
        self.process.kill()
        self.pipe.close()
        return self.process.wait()


_LOCK = threading.Lock()
_CHILDREN: dict[str, list[_Child]] = {}
_RELEASED: set[str] = set()


def run_isolated(job: Job, item: Any) -> Any:
    """What the task returns or raises, or a Failure if its process died or hung."""
    for attempt in range(1, ATTEMPTS_IF_KILLED + 1):
        child = _take(job)
        try:
            if not child.is_ready:
                if error := child.ask(job, START_SECONDS):
                    _discard(job, child)
                    return error
                child.is_ready = True
            outcome = child.ask(item, job.time_limit)
            child.is_busy = False
            return outcome
        except TimeoutError:
            _discard(job, child)
            return Failure(f"It was stopped at the time limit of {job.time_limit:g} s: raise that if the fit is slow.")
        except (EOFError, OSError):
            status = _discard(job, child)
        if status not in (-signal.SIGKILL, -signal.SIGTERM) and attempt >= ATTEMPTS_IF_CRASHED:
            break
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Failure(f"Its process crashed or was killed in each of {attempt} attempts ({cause}).")


def release(token: str) -> None:
    """End the children of a run. Those at work are left for their own threads to collect."""
    with _LOCK:
        _RELEASED.add(token)
        for child in _CHILDREN.pop(token, []):
            child.process.kill()
            if not child.is_busy:
                child.end()


def _take(job: Job) -> _Child:
    with _LOCK:
        if job.token in _RELEASED:
            raise InterruptedError("The run has ended.")
        children = _CHILDREN.setdefault(job.token, [])
        for child in [child for child in children if not child.is_busy]:
            if child.process.poll() is None:
                child.is_busy = True
                return child
            children.remove(child)
            child.end()
        children.append(_Child(job))
        return children[-1]


def _discard(job: Job, child: _Child) -> int:
    with _LOCK, suppress(KeyError):
        _CHILDREN[job.token].remove(child)
    return child.end()


def serve(descriptor: int) -> None:
    """The life of a child. It ends by itself when its parent is gone or has no more work."""
    import logging

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(descriptor, False)
    # Sherpa warns on import that it cannot show images, which we never do.
    logging.getLogger("sherpa.image").setLevel(logging.ERROR)
    with Connection(descriptor) as pipe, suppress(EOFError, ConnectionError):
        job = pipe.recv()
        try:
            task: Callable[[Any], Any] = cloudpickle.loads(job.task)
        except Exception as error:
            pipe.send(RuntimeError(f"A worker cannot load the models ({error!r}): install what they import there."))
            return
        pipe.send(None)
        while pipe.poll(IDLE_SECONDS):
            item = pipe.recv()
            # The parent enforces the limit. This ends a hang that outlives it.
            signal.alarm(int(min(job.time_limit, 1e8)) + 10)
            pipe.send(task(item))
            signal.alarm(0)
