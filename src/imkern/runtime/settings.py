"""Settings that change how work is done, and not what it is."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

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
    if "sklearn" in sys.modules:
        from sklearn import get_config

        if isinstance(carrier := get_config()[_CARRIER_KEY], _Carrier):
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

    if memory_gb is not None:
        require_number("the memory budget", memory_gb)
    if tile is not None:
        require_count("tile", tile)
    if engine is not None:
        require_choice("engine", engine, ("auto", "onnx", "torch"))
    given = zip((cache, progress, memory_gb, tile, engine), current())
    settings = Settings._make(old if new is None else new for new, old in given)

    plain_value = get_config()[_CARRIER_KEY]
    carrier = _Carrier(plain_value)
    carrier.settings = settings
    token = _settings.set(settings)
    set_config(**{_CARRIER_KEY: carrier})
    try:
        yield
    finally:
        _settings.reset(token)
        if get_config()[_CARRIER_KEY] is carrier:
            set_config(**{_CARRIER_KEY: plain_value})


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    budget = current().memory_gb
    require(
        n_bytes <= budget * 1e9,
        f"{work} needs about {n_bytes / 1e9:.3g} GB, and the memory budget is {budget:g} GB. "
        f"{way_out}, or raise the budget with --memory or imkern.config(memory_gb=...)",
    )
