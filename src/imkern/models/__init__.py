"""Presets, the estimators on pictures, and their evaluation. Use them from the top of the package."""

from imkern.models.discovery import cluster, lay_out
from imkern.models.estimators import ImageClassifier, ImageRegressor
from imkern.models.evaluation import evaluate
from imkern.models.index import ImageIndex
from imkern.models.kernel import ImageKernel
from imkern.models.oddness import outliers
from imkern.models.storage import load

__all__ = [
    "ImageClassifier",
    "ImageIndex",
    "ImageKernel",
    "ImageRegressor",
    "cluster",
    "evaluate",
    "lay_out",
    "load",
    "outliers",
]
