"""Terminating signals as exceptions. Their default action would leave temporary files behind."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Sent by users, terminals, batch schedulers and CPU time limits. Windows has only SIGTERM and SIGBREAK.
_TERMINATING_NAMES = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK")


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Raise `SystemExit(128 + signal)`. Signals that are ignored, as under nohup, or handled stay so."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in _TERMINATING_NAMES and signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, _raise_exit))
        yield


def _raise_exit(number: int, _frame: object) -> None:
    # A closing terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)
