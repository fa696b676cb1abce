"""Progress bars on the standard error stream."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Quick calls show nothing.
DELAY = 1.0


@contextmanager
def progress_bar(title: str, shown: bool | None) -> Iterator[Callable[..., None]]:
    """Give `update(completed=, total=, status=)`. With `shown=None` the bar appears in a terminal or a notebook."""
    start, bar = time.perf_counter(), None

    def update(completed: int | None = None, total: int | None = None, status: str = "") -> None:
        nonlocal bar
        if shown is False or (shown is None and time.perf_counter() < start + DELAY):
            return
        if bar is None:
            from rich import console, progress

            stream = console.Console(stderr=True)
            text = progress.TextColumn("{task.description}", markup=False)
            columns = text, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
            live = stream.is_terminal or stream.is_jupyter
            bar = progress.Progress(
                *columns,
                console=stream,
                transient=live,
                auto_refresh=False,
                disable=not (shown or live),
                redirect_stdout=False,
                redirect_stderr=False,
            )
            bar.add_task(title, total=None)
            bar.start()
        description = f"{title}: {status}" if status else title
        bar.update(bar.task_ids[0], completed=completed, total=total, description=description, refresh=True)

    try:
        yield update
    finally:
        if bar is not None and not bar.disable:
            bar.stop()
