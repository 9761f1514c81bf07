"""A progress bar for long work. It shows only on a terminal, and leaves nothing behind."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from eigenspace.core.progress import reporting, stage

# Work that is over sooner would only make the bar flicker.
QUIET_SECONDS = 0.5


def begin(name: str) -> None:
    """Start a stage that cannot tell how far it is."""
    stage(name)()


@contextmanager
def progress_bar(beside_table: bool = False) -> Iterator[None]:
    """A table that is printed on the terminal meanwhile takes the bar's place."""
    if not sys.stderr.isatty() or (beside_table and sys.stdout.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    lock = threading.Lock()

    def advance(name: str, done: int, total: int | None) -> None:
        with lock:
            # One line for all the stages, of which a Krylov solver has dozens.
            if not bar.tasks or bar.tasks[0].description != name:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(name, total=total)
            bar.update(bar.task_ids[0], completed=done)

    # On a timer, since one long call into LAPACK reports nothing.
    timer = threading.Timer(QUIET_SECONDS, bar.start)
    timer.start()
    try:
        with reporting(advance):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
