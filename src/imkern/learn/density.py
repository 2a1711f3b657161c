"""Low density separation (Chapelle and Zien 2005): learning from unlabelled items too."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from imkern.kernels import Kernel
from imkern.mercer.diagnosis import as_gram, centred
from imkern.runtime import require
from imkern.runtime.errors import require_number

NEIGHBOURS = 30  # paths run over each item's nearest, which is as good and far quicker
STAGES = 10


def _distances(rows: np.ndarray, row_diagonal: Any, diagonal: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(np.reshape(row_diagonal, (-1, 1)) + diagonal - 2 * rows, 0))


def path_costs(distances: np.ndarray, rho: float) -> np.ndarray:
    """The least Σ (e^{ρd} − 1) over the paths between each two items."""
    direct = np.expm1(np.minimum(rho * distances, 600))
    reach = np.sort(distances, axis=1)[:, min(NEIGHBOURS, len(distances) - 1), None]
    near = csgraph_from_dense(np.where(distances <= reach, direct, np.inf), null_value=np.inf)
    costs = shortest_path(near, directed=False)
    if np.isinf(costs).any():  # clusters that no near neighbours link
        costs = shortest_path(csgraph_from_dense(direct, null_value=np.inf), directed=False)
    return np.minimum(costs, direct)


class LowDensitySeparation(ClassifierMixin, BaseEstimator):
    """A classifier whose boundary avoids the places where items, labelled or not, lie close together.

    Distances are shortened along chains of close items, embedded by classical MDS, and separated by a
    transductive SVM, one class against the rest. Unlabelled items have the label -1, so text labels
    need an array of dtype ``object``. New items are placed by their paths into the training set.

    Parameters
    ----------
    kernel : any imkern kernel, or ``"precomputed"``. Then new items are taken to have the mean self-similarity.
    rho : ρ, the softness of the path distance: shortest paths near 0, the longest hop of a path when large.
    C : the penalty on labelled errors, in units of one over the embedding's variance.

    Attributes
    ----------
    transduction_ : a label for each training item; the given ones are kept.
    """

    def __init__(self, kernel: Kernel | str = "precomputed", *, rho: float = 16.0, C: float = 0.3) -> None:
        self.kernel = kernel
        self.rho = rho
        self.C = C

    def fit(self, X: Any, y: Any) -> Self:
        require_number("rho", self.rho)
        require_number("C", self.C)
        gram, y = as_gram(X if isinstance(self.kernel, str) else self.kernel(X)), np.asarray(y)
        require(y.shape == (len(gram),), f"expected {len(gram)} labels, got an array of shape {y.shape}")
        labelled = y != ("-1" if y.dtype.kind == "U" else -1)
        self.classes_, codes = np.unique(y[labelled], return_inverse=True)
        require(len(self.classes_) > 1, "the labelled items must be of at least two classes")
        self._train, self._diagonal = None if isinstance(self.kernel, str) else X, np.diag(gram).copy()
        distances = _distances(gram, self._diagonal, self._diagonal)
        self._unit = distances.mean() or 1.0
        self._costs = path_costs(distances / self._unit, self.rho)

        inner = -0.5 * (np.log1p(self._costs) / self.rho) ** 2
        values, vectors = np.linalg.eigh(centred(inner))
        values, vectors = np.maximum(values[::-1], 1e-12), vectors[:, ::-1]
        remaining = np.cumsum(values[::-1])[::-1] / values.sum()
        kept = ((remaining >= 0.1) | (values >= 0.1 * values[0])) & (np.arange(len(values)) < len(values) - 1)
        self._means, self._axes = inner.mean(0), vectors[:, kept] / np.sqrt(values[kept])
        points = vectors[:, kept] * np.sqrt(values[kept])

        signs = np.where(codes[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        penalty = self.C / max(points.var(0).sum(), 1e-12)
        self.coef_, self.intercept_ = _transductive_svm(points[labelled], signs, points[~labelled], penalty)
        self.transduction_ = self.classes_[(points @ self.coef_ + self.intercept_).argmax(1)]
        self.transduction_[labelled] = y[labelled]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(self.kernel, str):
            rows, own = np.asarray(X, np.float64), self._diagonal.mean()
            require(rows.shape[1:] == self._diagonal.shape, f"expected rows of {len(self._diagonal)} kernel values")
        else:
            rows, own = self.kernel(X, self._train), self.kernel.diag(X)
        first_hops = np.expm1(np.minimum(self.rho * _distances(rows, own, self._diagonal) / self._unit, 600))
        costs = first_hops.copy()
        for row, hops in zip(costs, first_hops):
            nearest = np.argsort(hops, kind="stable")[: NEIGHBOURS + 1]
            np.minimum(row, (hops[nearest, None] + self._costs[nearest]).min(0), out=row)
        points = (-0.5 * (np.log1p(costs) / self.rho) ** 2 - self._means) @ self._axes
        scores = points @ self.coef_ + self.intercept_
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str)
        return tags


def _transductive_svm(labelled: Any, signs: Any, unlabelled: Any, C: float) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ½‖w‖² + C Σ hinge² + C* Σ exp(−3f²), raising C* in stages."""
    # With the unlabelled items centred, fixing the bias at the labels' mean keeps the classes in balance.
    centre, bias = (unlabelled if len(unlabelled) else labelled).mean(0), signs.mean(0)
    labelled, unlabelled = labelled - centre, unlabelled - centre
    # The unlabelled items together weigh as much as the labelled ones. Weighing each as much doubles the errors.
    final = C * min(1, len(labelled) / max(len(unlabelled), 1))

    def objective(flat: np.ndarray, push: float) -> tuple[float, np.ndarray]:
        w = flat.reshape(-1, len(bias))
        hinge, f = np.maximum(0, 1 - signs * (labelled @ w + bias)), unlabelled @ w + bias
        bump = np.exp(-3 * f * f)
        gradient = w - 2 * C * labelled.T @ (hinge * signs) - 6 * push * unlabelled.T @ (bump * f)
        return 0.5 * flat @ flat + C * np.sum(hinge**2) + push * bump.sum(), gradient.ravel()

    flat = np.zeros(labelled.shape[1] * len(bias))
    for push in final * np.geomspace(0.01, 1, STAGES):
        flat = minimize(objective, flat, (push,), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    w = flat.reshape(-1, len(bias))
    return w, bias - centre @ w
