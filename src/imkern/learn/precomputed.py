"""The setting ``kernel`` of the estimators that take either structures or their kernel values."""

from typing import Any

import numpy as np

from imkern.mercer.diagnosis import as_gram
from imkern.mercer.inputs import checked_gram, checked_values
from imkern.runtime import require


def is_precomputed(kernel: Any) -> bool:
    """Whether the input is kernel values. Anything but a callable or ``"precomputed"`` is refused."""
    precomputed = isinstance(kernel, str) and kernel == "precomputed"
    require(
        precomputed or (callable(kernel) and not isinstance(kernel, type)),
        f'kernel must be a kernel object, such as imkern.kernels.Gaussian(), or "precomputed", not {kernel!r}',
    )
    return precomputed


def checked_items(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """What ``estimator.kernel`` is to compare. Vectors are checked here, and other structures by the kernel."""
    are_vectors = getattr(estimator.kernel, "takes", None) is np.ndarray
    return checked_values(estimator, X, fitting=fitting) if are_vectors else X


def gram_and_items(estimator: Any, X: Any) -> tuple[np.ndarray, Any]:
    """Of the training input. There are no items if it is precomputed."""
    if is_precomputed(estimator.kernel):
        return checked_gram(estimator, X), None
    items = checked_items(estimator, X, fitting=True)
    return as_gram(estimator.kernel(items)), items


def rows_against(estimator: Any, X: Any, training_items: Any) -> np.ndarray:
    """The kernel values of new input."""
    if is_precomputed(estimator.kernel):
        return checked_values(estimator, X, fitting=False)
    return estimator.kernel(checked_items(estimator, X, fitting=False), training_items)
