"""Kernels on vectors, feature sets and graphs. Each is a callable scikit-learn estimator."""

from imkern.kernels.base import Kernel, Normalized, Product, Scaled, Sum
from imkern.kernels.checks import check_kernel
from imkern.kernels.covariance import CovarianceRoot
from imkern.kernels.family import Family
from imkern.kernels.graphs import TreeWalk, Walk, walk_bank
from imkern.kernels.moments import Bhattacharyya, PrincipalAngles
from imkern.kernels.placed import Placed
from imkern.kernels.sets import BestMatches, Matching, OptimalMatching, Summation
from imkern.kernels.vectors import ChiSquared, Gaussian, Linear, Polynomial

__all__ = [
    "BestMatches",
    "Bhattacharyya",
    "ChiSquared",
    "CovarianceRoot",
    "Family",
    "Gaussian",
    "Kernel",
    "Linear",
    "Matching",
    "Normalized",
    "OptimalMatching",
    "Placed",
    "Polynomial",
    "PrincipalAngles",
    "Product",
    "Scaled",
    "Sum",
    "Summation",
    "TreeWalk",
    "Walk",
    "check_kernel",
    "walk_bank",
]
