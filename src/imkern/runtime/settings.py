"""Settings that change how work is done, never its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from imkern.runtime.errors import require, require_count, require_number


class Settings(NamedTuple):
    cache: bool = True
    progress: bool = True
    memory_gb: float = 8.0
    tile: int | None = None


_settings = ContextVar("imkern_settings", default=Settings())  # noqa: B039 (immutable)
current = _settings.get


@contextmanager
def config(
    *, cache: bool | None = None, progress: bool | None = None, memory_gb: float | None = None, tile: int | None = None
) -> Iterator[None]:
    """Change how imkern works inside a ``with`` block, in this thread.

    Parameters
    ----------
    cache : whether features and long Gram computations are kept on disk. On by default.
    progress : whether long work shows a bar on a terminal. On by default.
    memory_gb : work that is estimated to need more is refused before it starts. 8 by default.
    tile : items along each side of a tile of a Gram matrix. By default it follows the items' size.

    The number of threads follows ``joblib.parallel_config(n_jobs=...)``.
    """
    if memory_gb is not None:
        require_number("the memory budget", memory_gb)
    if tile is not None:
        require_count("tile", tile)
    given = zip((cache, progress, memory_gb, tile), current())
    token = _settings.set(Settings._make(old if new is None else new for new, old in given))
    try:
        yield
    finally:
        _settings.reset(token)


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    budget = current().memory_gb
    require(
        n_bytes <= budget * 1e9,
        f"{work} needs about {n_bytes / 1e9:.3g} GB, and the memory budget is {budget:g} GB. "
        f"{way_out}, or raise the budget with --memory or imkern.config(memory_gb=...)",
    )
