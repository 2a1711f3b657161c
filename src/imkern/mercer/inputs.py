"""The input of estimators, checked as scikit-learn's own is."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d, validate_data

from imkern.mercer.diagnosis import as_gram
from imkern.runtime import InputError, require
from imkern.structures.labels import as_array


def checked_values(estimator: Any, X: Any, *, fitting: bool, allow_nd: bool = False) -> np.ndarray:
    """A finite array of floats. Fitting records its number of columns, which later input must have."""
    try:
        return validate_data(
            estimator, X, reset=fitting, dtype=[np.float64, np.float32], allow_nd=allow_nd, ensure_min_samples=fitting
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def checked_gram(estimator: Any, X: Any) -> np.ndarray:
    """The Gram matrix of the training items."""
    return as_gram(checked_values(estimator, X, fitting=True))


def checked_stack(estimator: Any, X: Any, *, fitting: bool) -> np.ndarray:
    """``(m, n, k)`` kernel values. A matrix is a stack of one."""
    stack = np.atleast_3d(checked_values(estimator, X, fitting=fitting, allow_nd=True))
    require(stack.ndim == 3 and stack.shape[2], f"expected a matrix or a stack of them, not the shape {stack.shape}")
    return stack


def checked_y(estimator: Any, y: Any) -> Any:
    """``y`` as it was given, unless it is a column, which is flattened with a warning."""
    require(y is not None, f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    return column_or_1d(y, warn=True) if as_array(y).shape[1:] == (1,) else y
