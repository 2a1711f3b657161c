"""The setting ``kernel`` of the estimators that take either structures or their kernel values."""

from typing import Any

from imkern.runtime import require


def is_precomputed(kernel: Any) -> bool:
    """Whether the input is kernel values. Anything but a callable or ``"precomputed"`` is refused."""
    precomputed = isinstance(kernel, str) and kernel == "precomputed"
    require(
        precomputed or (callable(kernel) and not isinstance(kernel, type)),
        f'kernel must be a kernel object, such as imkern.kernels.Gaussian(), or "precomputed", not {kernel!r}',
    )
    return precomputed
