"""Settings that change how work is done, and not what it is."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from imkern.runtime.errors import require, require_choice, require_count, require_number


class Settings(NamedTuple):
    cache: bool = True
    progress: bool = True
    memory_gb: float = 8.0  # half of a usual laptop's
    tile: int | None = None
    engine: str = "auto"


_settings: ContextVar[Settings | None] = ContextVar("imkern_settings", default=None)

# scikit-learn sends its own configuration to its workers, on every joblib backend, but takes no foreign keys.
# So imkern's settings travel attached to one of its numbers, whose value stays as it is.
_CARRIER_KEY = "pairwise_dist_chunk_size"


class _Carrier(int):
    settings: Settings


def current() -> Settings:
    """The settings of the enclosing :func:`config` block: in this thread, or in the one that this worker serves."""
    if own := _settings.get():
        return own
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    if get_config and isinstance(carrier := get_config()[_CARRIER_KEY], _Carrier):
        return carrier.settings
    return Settings()


@contextmanager
def config(
    *,
    cache: bool | None = None,
    progress: bool | None = None,
    memory_gb: float | None = None,
    tile: int | None = None,
    engine: str | None = None,
) -> Iterator[None]:
    """Change how imkern works inside a ``with`` block.

    The settings hold in this thread, and in the workers of scikit-learn's tools that it starts. A setting that is
    None stays as it is. The number of threads follows ``joblib.parallel_config(n_jobs=...)``.

    Parameters
    ----------
    cache : bool, default=None
        Whether features and long Gram computations are kept on disk. At first they are.
    progress : bool, default=None
        Whether long work says what it waits for, and shows a bar on a terminal. At first it does.
    memory_gb : float, default=None
        Work that is estimated to need more is refused before it starts. At first 8.
    tile : int, default=None
        Items along each side of a tile of a Gram matrix. At first it follows the items' size.
    engine : {"auto", "onnx", "torch"}, default=None
        What runs the backbone. At first ``"auto"``: ONNX Runtime, or torch for a GPU or another architecture.
        This is the only setting that can change a result, by the rounding of the features.

    Yields
    ------
    None
        The settings are restored when the block ends.

    Examples
    --------
    >>> import imkern
    >>> with imkern.config(cache=False):
    ...     gram = imkern.kernels.Linear()([[1.0], [2.0]])
    """
    from sklearn import get_config, set_config

    with overriding(cache=cache, progress=progress, memory_gb=memory_gb, tile=tile, engine=engine) as settings:
        plain_value = get_config()[_CARRIER_KEY]
        carrier = _Carrier(plain_value)
        carrier.settings = settings
        set_config(**{_CARRIER_KEY: carrier})
        try:
            yield
        finally:
            if get_config()[_CARRIER_KEY] is carrier:
                set_config(**{_CARRIER_KEY: plain_value})


@contextmanager
def overriding(**given: Any) -> Iterator[Settings]:
    """As :func:`config`, for this thread alone, which spares importing scikit-learn."""
    settings = current()._replace(**{name: value for name, value in given.items() if value is not None})
    require_number("the memory budget", settings.memory_gb)
    if settings.tile is not None:
        require_count("tile", settings.tile)
    require_choice("engine", settings.engine, ("auto", "onnx", "torch"))
    token = _settings.set(settings)
    try:
        yield settings
    finally:
        _settings.reset(token)


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    budget = current().memory_gb
    require(
        n_bytes <= budget * 1e9,
        f"{work} needs about {n_bytes / 1e9:.3g} GB, and the memory budget is {budget:g} GB. "
        f"{way_out}, or raise the budget with --memory or imkern.config(memory_gb=...)",
    )
