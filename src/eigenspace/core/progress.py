"""How long work tells whoever is listening how far it is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

type Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    """Call `listener(stage, done, total)` during the work in this block, possibly from other threads."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(name: str, total: int | None = None) -> Callable[[], None]:
    """A function to call, from any thread, after each step of a stage."""
    listener, done = _listener.get(), count(1)
    return (lambda: None) if listener is None else (lambda: listener(name, next(done), total))
