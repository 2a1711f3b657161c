"""A Gram matrix from a NumPy file."""

from pathlib import Path

import numpy as np

from imkern.runtime import InputError


def read_matrix(path: Path) -> np.ndarray:
    """The array of a .npy file, mapped so that a huge one can be refused unread, or ``gram`` of an .npz file."""
    path.stat()  # a missing file is an error of its own
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return loaded["gram"]
    except Exception:  # damage can surface as nearly any error of the zip and npy readers
        raise InputError(f"{path} is neither a .npy file of numbers, nor an .npz file with the array gram") from None
