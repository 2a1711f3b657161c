"""The things that a user makes from pictures. Use them from the top of the package."""

from typing import Any

from imkern.models import former_paths
from imkern.models.classifier import ImageClassifier
from imkern.models.clusters import cluster
from imkern.models.image_kernel import ImageKernel
from imkern.models.index import ImageIndex
from imkern.models.inspection.inspector import ImageInspector
from imkern.models.layout import lay_out
from imkern.models.outlier_detection import outliers
from imkern.models.regressor import ImageRegressor
from imkern.models.sorter import Sorter
from imkern.models.storage import load

__all__ = [
    "ImageClassifier",
    "ImageIndex",
    "ImageInspector",
    "ImageKernel",
    "ImageRegressor",
    "Sorter",
    "cluster",
    "evaluate",
    "lay_out",
    "load",
    "outliers",
]

globals().update(former_paths.register())


def __getattr__(name: str) -> Any:
    return former_paths.look_up(__name__, name)
