"""Estimators on Gram matrices, where scikit-learn has none. They know nothing of pictures."""

from imkern.learn.density import LowDensitySeparation
from imkern.learn.landmarks import Landmarks
from imkern.learn.least_squares import LeastSquaresSVM
from imkern.learn.mkl import MKLClassifier
from imkern.learn.ranking import RankingSVM

__all__ = ["Landmarks", "LeastSquaresSVM", "LowDensitySeparation", "MKLClassifier", "RankingSVM"]
