"""Kernels on vectors, feature sets and graphs. Each is a callable scikit-learn estimator."""

from imkern.kernels.base import Kernel, Normalized, Product, Scaled, Sum
from imkern.kernels.checks import check_kernel
from imkern.kernels.covariance import CovarianceRoot
from imkern.kernels.family import Family
from imkern.kernels.graphs import TreeWalk, Walk, walk_bank
from imkern.kernels.moments import Bhattacharyya, PrincipalAngles
from imkern.kernels.paths import GraphHopper, ShortestPath
from imkern.kernels.placed import Placed
from imkern.kernels.pyramid import PyramidMatch
from imkern.kernels.sets import BestMatches, Matching, OptimalMatching, Summation
from imkern.kernels.unordered import UnorderedTreeWalk
from imkern.kernels.vectors import ChiSquared, Gaussian, Linear, Polynomial
from imkern.kernels.weisfeiler_lehman import WeisfeilerLehman, WeisfeilerLehmanOptimalAssignment

__all__ = [
    "BestMatches",
    "Bhattacharyya",
    "ChiSquared",
    "CovarianceRoot",
    "Family",
    "Gaussian",
    "GraphHopper",
    "Kernel",
    "Linear",
    "Matching",
    "Normalized",
    "OptimalMatching",
    "Placed",
    "Polynomial",
    "PrincipalAngles",
    "Product",
    "PyramidMatch",
    "Scaled",
    "ShortestPath",
    "Sum",
    "Summation",
    "TreeWalk",
    "UnorderedTreeWalk",
    "Walk",
    "WeisfeilerLehman",
    "WeisfeilerLehmanOptimalAssignment",
    "check_kernel",
    "walk_bank",
]
