"""Telling of long work on standard error: a line before a wait, and a bar for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from imkern.runtime.settings import current

T = TypeVar("T")
PATIENCE = 1.0  # seconds of work before the bar appears
_has_bar = ContextVar("imkern_has_bar", default=False)


def notify(message: str) -> None:
    """Say what the user is about to wait for."""
    if current().progress and sys.stderr is not None:
        print(message, file=sys.stderr, flush=True)


def track(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    """Yield ``items``. Work done while one is produced shows no bar of its own."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    if _has_bar.get() or not (current().progress and total > 1 and is_terminal):
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, start, remaining = bar.add_task(title, total=total), time.monotonic(), iter(items)
    try:
        while True:
            token = _has_bar.set(True)
            try:
                item = next(remaining)
            except StopIteration:
                return
            finally:
                _has_bar.reset(token)
            bar.advance(task)
            if time.monotonic() - start > PATIENCE:
                bar.start()
            yield item
    finally:
        bar.live.stop()
