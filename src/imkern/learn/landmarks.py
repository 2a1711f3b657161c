"""Nyström's method: a kernel as explicit coordinates, from the values against a few landmarks."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from imkern.kernels import Kernel
from imkern.mercer.diagnosis import TOLERANCE
from imkern.runtime.errors import require_count


def nystrom_axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map from rows of values against the landmarks to coordinates, and the sign of each coordinate."""
    values, vectors = np.linalg.eigh(gram)
    # In an indefinite matrix, eigenvalues near zero are crossings, and dividing by them would blow up noise.
    kept = np.abs(values) > max(TOLERANCE * np.abs(values).max(), -values[0] / 100, 1e-300)
    return vectors[:, kept] / np.sqrt(np.abs(values[kept])), np.sign(values[kept])


class Landmarks(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Coordinates Z with Z diag(``signs_``) Zᵀ ≈ K, in time and memory that grow linearly with the items.

    Unlike scikit-learn's ``Nystroem`` it takes structures, and indefinite kernels: a linear model on Z
    then learns with the flipped spectrum.
    """

    def __init__(self, kernel: Kernel, *, n_landmarks: int = 1000, random_state: int = 0) -> None:
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        require_count("n_landmarks", self.n_landmarks)
        X = self.kernel._accept(X)
        chosen, others = np.split(np.random.default_rng(self.random_state).permutation(len(X)), [self.n_landmarks])
        self.landmarks_ = X[np.sort(chosen)]
        gram = self.kernel(self.landmarks_)
        self.axes_, self.signs_ = nystrom_axes(gram)
        if len(others) and not self.kernel.positive_semidefinite:
            # An axis along which other items spread far wider than the landmarks would blow up noise too.
            theirs, own = (
                ((rows @ self.axes_) ** 2).mean(0) for rows in (self.kernel(X[others[:200]], self.landmarks_), gram)
            )
            self.axes_, self.signs_ = self.axes_[:, theirs < 9 * own], self.signs_[theirs < 9 * own]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.kernel(X, self.landmarks_) @ self.axes_
