"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from imkern.runtime.settings import config, current

T = TypeVar("T")
PATIENCE = 1.0  # seconds of work before the bar appears


def track(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    """Yield ``items``. Work done while one is produced shows no bar of its own."""
    if not (current().progress and total > 1 and sys.stderr is not None and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, start, remaining = bar.add_task(title, total=total), time.monotonic(), iter(items)
    try:
        while True:
            with config(progress=False):
                try:
                    item = next(remaining)
                except StopIteration:
                    return
            bar.advance(task)
            if time.monotonic() - start > PATIENCE:
                bar.start()
            yield item
    finally:
        bar.live.stop()
