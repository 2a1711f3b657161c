"""Learning a score from preferences between pairs."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from imkern.kernels import Kernel
from imkern.learn.landmarks import nystrom_axes
from imkern.mercer.diagnosis import as_gram
from imkern.runtime import require


class RankingSVM(BaseEstimator):
    """A score f that puts the preferred item of each pair at least 1 above the other, as far as C allows.

    ``kernel`` is any imkern kernel, or ``"precomputed"``.

    >>> from imkern.kernels import Linear
    >>> ranker = RankingSVM(Linear()).fit([[0.0], [1.0], [2.0]], [(1, 0), (2, 1)])
    >>> ranker.predict([[5.0], [-1.0], [3.0]]).argsort().tolist()
    [1, 2, 0]
    """

    def __init__(self, kernel: Kernel | str = "precomputed", *, C: float = 10.0) -> None:
        self.kernel = kernel
        self.C = C

    def fit(self, X: Any, pairs: Any) -> Self:
        """``pairs`` has rows of (preferred, other), as indices into ``X``."""
        gram = as_gram(X if isinstance(self.kernel, str) else self.kernel(X))
        better, worse = _as_pairs(pairs, len(gram)).T
        axes = nystrom_axes(gram)[0]
        points = gram @ axes
        gaps = points[better] - points[worse]
        # Each pair is given both ways round at half the penalty, since the solver needs two classes.
        machine = LinearSVC(C=self.C / 2, fit_intercept=False, dual=False)
        machine.fit(np.vstack([gaps, -gaps]), np.repeat([1, -1], len(gaps)))
        self.dual_coef_, self._train = axes @ machine.coef_[0], None if isinstance(self.kernel, str) else X
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The score of each item; higher is preferred."""
        check_is_fitted(self)
        return (np.asarray(X) if isinstance(self.kernel, str) else self.kernel(X, self._train)) @ self.dual_coef_

    def score(self, X: Any, pairs: Any) -> float:
        """The share of pairs that are put in the right order."""
        scores = self.predict(X)
        better, worse = _as_pairs(pairs, len(scores)).T
        return float(np.mean(scores[better] > scores[worse]))


def _as_pairs(pairs: Any, n: int) -> np.ndarray:
    array = np.asarray(pairs)
    valid = array.ndim == 2 and array.shape[1] == 2 and len(array) and array.dtype.kind in "iu"
    require(valid, "pairs must be rows of two indices: (preferred, other)")
    require(array.min() >= 0 and array.max() < n, f"pairs must index the {n} items")
    return array
