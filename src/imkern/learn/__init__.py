"""Estimators on Gram matrices, where scikit-learn has none. They know nothing of pictures."""

from typing import Any

from imkern.learn.density import LowDensitySeparation
from imkern.learn.landmarks import Landmarks
from imkern.learn.least_squares import LeastSquaresSVM
from imkern.learn.mkl import MKLClassifier
from imkern.learn.nested import NestedScores, nested_cross_validation
from imkern.learn.ranking import RankingSVM

__all__ = [
    "GaussianProcessKernel",
    "Landmarks",
    "LeastSquaresSVM",
    "LowDensitySeparation",
    "MKLClassifier",
    "NestedScores",
    "RankingSVM",
    "nested_cross_validation",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, since scikit-learn's Gaussian processes would slow the start of every command.
    if name != "GaussianProcessKernel":
        raise AttributeError(f"module 'imkern.learn' has no attribute {name!r}")
    from imkern.learn.gaussian_process import GaussianProcessKernel

    return GaussianProcessKernel
