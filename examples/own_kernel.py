"""Write a kernel, check it, add it to one of imkern's, and learn from pictures with it."""

import numpy as np

from imkern import FeatureSets, ImageClassifier, evaluate
from imkern.io import read_dataset
from imkern.kernels import Kernel, Summation, check_kernel


class Centroids(Kernel):
    """A Gaussian kernel between the sets' mean points."""

    positive_semidefinite = True

    def __init__(self, *, sigma: float = 1.0) -> None:
        self.sigma = sigma

    def prepare(self, X: FeatureSets) -> np.ndarray:
        return np.array([points.sum(0) / max(len(points), 1) for points in X])

    def block(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return np.exp(-((X[:, None] - Y) ** 2).sum(2) / (2 * self.sigma**2))


rng = np.random.default_rng(0)
sets = FeatureSets.from_arrays([rng.normal(size=(size, 3)) for size in (5, 9, 1, 0, 7)])
check_kernel(Centroids(), sets)
print((Centroids(sigma=2.0) + 0.1 * Summation())(sets).round(2))

data = read_dataset("photos")
print(evaluate(ImageClassifier(kernels=[Centroids(), "matching"]), data.paths, data.labels, probe=False))
