"""Import paths of earlier releases, which keep working. A name is imported from its present home on first use."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

# By former module: each name's present module.
_HOMES = {
    "imkern.models": {"evaluate": "evaluation"},
    "imkern.models.discovery": {
        "Clusters": "models.clusters",
        "cluster": "models.clusters",
        "Layout": "models.layout",
        "lay_out": "models.layout",
    },
    "imkern.models.estimators": {
        "ImageClassifier": "models.classifier",
        "ImageRegressor": "models.regressor",
        "Prediction": "models.supervised",
    },
    "imkern.models.evaluation": {"Evaluation": "evaluation", "evaluate": "evaluation"},
    "imkern.models.kernel": {"ImageKernel": "models.image_kernel"},
    "imkern.models.oddness": {"Outliers": "models.outlier_detection", "outliers": "models.outlier_detection"},
}


def look_up(module: str, name: str) -> Any:
    if name not in _HOMES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(import_module(f"imkern.{_HOMES[module][name]}"), name)


def register() -> dict[str, ModuleType]:
    """Make the modules that are gone importable, and give them by their last name."""
    modules = {}
    for path in _HOMES.keys() - {"imkern.models"}:
        module = sys.modules[path] = module_from_spec(ModuleSpec(path, loader=None))
        vars(module).update(__getattr__=partial(look_up, path), __all__=list(_HOMES[path]))
        modules[path.rpartition(".")[2]] = module
    return modules
