"""Choosing σ, as the paper does: for a low error, among the widths at which the kernel is safe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from imkern.kernels import Family, Kernel
from imkern.mercer.bounds import DominanceBound, dominance_bound
from imkern.mercer.diagnosis import Diagnosis, as_gram, examine
from imkern.mercer.repairs import Clip
from imkern.runtime import require
from imkern.structures.labels import as_labels, encode_classes, number_groups

# The cross-validation at each σ. Customary values, set by hand; C is for a Gram matrix with a mean diagonal of 1.
_N_FOLDS = 5
_PENALTIES = (1, 10, 100, 1000)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """A kernel's definiteness and error at each σ.

    Attributes
    ----------
    sigmas : ndarray of shape (n_sigmas,)
        The distinct widths, in rising order.
    diagnoses : list of Diagnosis
        One per σ.
    bounds : list of DominanceBound
        One per σ, for as many items as were given.
    errors : ndarray of shape (n_sigmas,) or None
        An SVM's validation error at its best C, from 0 to 1. None without labels.

    See Also
    --------
    sweep_sigma : Returns this.
    imkern.report.plot_sweep : Draws it.
    """

    sigmas: np.ndarray
    diagnoses: list[Diagnosis]
    bounds: list[DominanceBound]
    errors: np.ndarray | None

    def best(self, *, max_bound: float | None = None) -> float:
        """Choose the safe σ with the least error. The sweep must have had labels.

        Parameters
        ----------
        max_bound : float, default=None
            A σ is safe if its dominance bound is at most this. By default, if its matrix is positive semidefinite.

        Returns
        -------
        float
            That σ. Of several with equal errors, the widest.
        """
        require(self.errors is not None, "choosing σ needs the labels y")
        if max_bound is None:
            safe = [found.positive_semidefinite for found in self.diagnoses]
        else:
            safe = [bound.estimate is not None and bound.estimate <= max_bound for bound in self.bounds]
        require(any(safe), "no σ in the sweep is safe enough; add smaller ones")
        # Of equal errors, the widest: it is furthest from the identity.
        errors = np.where(safe, np.asarray(self.errors), np.inf)
        ranking = np.lexsort((-self.sigmas, errors))
        return float(self.sigmas[ranking[0]])


def sweep_sigma(kernel: Any, X: Any, y: Any = None, *, sigmas: Sequence[float], groups: Any = None) -> Sweep:
    """Diagnose a kernel at each σ and, given labels, cross-validate an SVM.

    Greedy matching takes one pass for all σ. Each training fold is repaired by :class:`Clip`.

    Parameters
    ----------
    kernel : estimator or callable
        A kernel with a setting ``sigma``, also a nested one, or a function from σ to a callable kernel.
    X : collection of n items
        What the kernel takes.
    y : array-like of shape (n,), default=None
        The items' classes. Without them no error is measured.
    sigmas : sequence of float
        The widths to try.
    groups : array-like of shape (n,), default=None
        Items of one group stay on one side of each split.

    Returns
    -------
    Sweep
        One entry per σ.

    References
    ----------
    Boughorbel, Tarel and Fleuret (2004). Non-Mercer kernels for SVM object recognition. BMVC.
    """
    widths = np.unique(np.asarray(sigmas, np.float64))
    require(len(widths), "sigmas is empty")
    if hasattr(kernel, "get_params") and not isinstance(kernel, type):
        names = [name for name in kernel.get_params() if name.rpartition("__")[2] == "sigma"]
        require(names, f"{kernel!r} has no setting called sigma; pass a function from σ to a kernel")
        kernels = [clone(kernel).set_params(**dict.fromkeys(names, width)) for width in widths]
    else:
        kernels = [kernel(width) for width in widths]
    if all(isinstance(one, Kernel) for one in kernels):
        grams = list(Family({str(i): one for i, one in enumerate(kernels)})(X).transpose(2, 0, 1))
    else:
        grams = [as_gram(one(X, X)) for one in kernels]
    errors = None
    if y is not None:
        codes = encode_classes(as_labels(y, len(grams[0])))[1]
        numbers = None if groups is None else number_groups(groups, len(codes))
        errors = np.array([_validation_error(gram, codes, numbers) for gram in grams])
    return Sweep(
        sigmas=widths,
        diagnoses=[examine(gram, one) for gram, one in zip(grams, kernels)],
        bounds=[dominance_bound(gram, size=len(gram)) for gram in grams],
        errors=errors,
    )


def _validation_error(gram: np.ndarray, y: np.ndarray, groups: Any) -> float:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
    from sklearn.svm import SVC

    units = np.arange(len(y)) if groups is None else np.asarray(groups)
    n_folds = min(_N_FOLDS, *(len(set(units[y == label])) for label in set(y)))
    require(n_folds > 1, "validation needs at least two items, or groups, per class")
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = splitter(n_folds, shuffle=True, random_state=0)
    gram = gram / (np.abs(np.diag(gram)).mean() or 1)
    errors = []  # per fold and C
    for train, test in folds.split(gram, y, groups):
        repair = Clip()
        fitted = repair.fit_transform(gram[np.ix_(train, train)])
        rows = repair.transform(gram[np.ix_(test, train)])
        machines = (SVC(kernel="precomputed", C=C).fit(fitted, y[train]) for C in _PENALTIES)
        errors.append([np.sum(machine.predict(rows) != y[test]) for machine in machines])
    return float(np.sum(errors, axis=0).min() / len(y))
