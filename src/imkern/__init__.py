"""Learn from a few labelled pictures by comparing them part by part."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from imkern.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from imkern.evaluation import evaluate
    from imkern.models import (
        ImageClassifier,
        ImageIndex,
        ImageInspector,
        ImageKernel,
        ImageRegressor,
        Sorter,
        cluster,
        lay_out,
        load,
        outliers,
    )
    from imkern.runtime import ImkernWarning, InputError, config
    from imkern.structures import FeatureSets, Graphs

__all__ = [
    "FeatureSets",
    "Graphs",
    "ImageClassifier",
    "ImageIndex",
    "ImageInspector",
    "ImageKernel",
    "ImageRegressor",
    "ImkernWarning",
    "InputError",
    "Sorter",
    "cluster",
    "config",
    "evaluate",
    "lay_out",
    "load",
    "outliers",
]
_HOMES = {
    "FeatureSets": "structures",
    "Graphs": "structures",
    "ImkernWarning": "runtime",
    "InputError": "runtime",
    "config": "runtime",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `imkern --help` loads neither Numba nor scikit-learn.
    if name in ("io", "features", "kernels", "mercer", "learn", "report"):
        return import_module(f"imkern.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'imkern' has no attribute {name!r}")
    return getattr(import_module(f"imkern.{_HOMES.get(name, 'models')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
