"""Making an indefinite Gram matrix positive semidefinite, with a map for the rows of new items.

``fit_transform`` takes the training matrix. ``transform`` takes new items against the training items,
and maps each row by itself. So a repair can stand before ``SVC(kernel="precomputed")`` in a pipeline.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from imkern.mercer.diagnosis import as_gram
from imkern.runtime.errors import require_number
from imkern.runtime.fitting import all_or_nothing


class _Repair(TransformerMixin, BaseEstimator):
    @all_or_nothing
    def fit(self, gram: Any, y: Any = None) -> Self:
        gram = as_gram(gram)
        self.n_features_in_ = len(gram)
        self._learn(gram)
        return self

    def transform(self, rows: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._map(validate_data(self, rows, reset=False, dtype=np.float64))

    def fit_transform(self, gram: Any, y: Any = None) -> np.ndarray:
        repaired = self.fit(gram).transform(as_gram(gram))
        return (repaired + repaired.T) / 2

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = True
        return tags

    def _learn(self, gram: np.ndarray) -> None:
        raise NotImplementedError

    def _map(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.map_


class Clip(_Repair):
    """Set the negative eigenvalues to zero: the nearest positive semidefinite matrix."""

    def _learn(self, gram: np.ndarray) -> None:
        values, vectors = np.linalg.eigh(gram)
        self.map_ = (vectors * (values > 0)) @ vectors.T


class Flip(_Repair):
    """Make the negative eigenvalues positive, as the Krein-space SVM does."""

    def _learn(self, gram: np.ndarray) -> None:
        values, vectors = np.linalg.eigh(gram)
        self.map_ = (vectors * np.sign(values)) @ vectors.T


class Square(_Repair):
    """K Kᵀ: an item's similarities to the training items become its features."""

    def _learn(self, gram: np.ndarray) -> None:
        self.map_ = gram


class Shift(_Repair):
    """Add the least ridge that is enough, as the L2-SVM's soft margin does. New rows stay as they are."""

    def fit_transform(self, gram: Any, y: Any = None) -> np.ndarray:
        return as_gram(gram) + self.fit(gram).shift_ * np.eye(self.n_features_in_)

    def _learn(self, gram: np.ndarray) -> None:
        self.shift_ = max(0.0, -float(np.linalg.eigvalsh(gram)[0]))

    def _map(self, rows: np.ndarray) -> np.ndarray:
        return rows


class LargeDiagonal(_Repair):
    """For a matrix near the identity: S Sᵀ, where S is sign(K) |K|^power with its rows normalised."""

    def __init__(self, *, power: float = 0.5) -> None:
        self.power = power

    def _learn(self, gram: np.ndarray) -> None:
        require_number("power", self.power, most=1)
        self.map_ = self._softened(gram).T

    def _map(self, rows: np.ndarray) -> np.ndarray:
        return self._softened(rows) @ self.map_

    def _softened(self, rows: np.ndarray) -> np.ndarray:
        # Scaled first, or scikit-learn would take a row of tiny values for zeros.
        rows = rows / np.maximum(np.abs(rows).max(1, keepdims=True), 1e-300)
        return normalize(np.sign(rows) * np.abs(rows) ** self.power)
