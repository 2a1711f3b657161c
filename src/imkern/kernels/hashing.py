"""Labels and structures as 64-bit keys, which are the same in every collection.

Two of a million different things share a key with a chance of 3 in 10⁸.
"""

import numpy as np

from imkern.runtime.compiler import compiled, inlined


@inlined
def mixed(key: np.uint64) -> np.uint64:
    """The step of the generator SplitMix64 (Steele, Lea and Flood 2014): each bit of the result depends on all."""
    key += np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return key ^ key >> np.uint64(31)


@inlined
def paired(first: np.uint64, second: np.uint64) -> np.uint64:
    """The key of an ordered pair."""
    return mixed(mixed(first) + second)


def row_keys(values: np.ndarray) -> np.ndarray:
    """One key per row of floats. Equal rows get equal keys."""
    return _row_keys(np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64))  # adding 0 turns −0 into 0


@compiled
def _row_keys(bits: np.ndarray) -> np.ndarray:
    keys = np.zeros(len(bits), np.uint64)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            if bits[row, column]:  # so that a one-hot label is quick, and keeps its key when dimensions are added
                keys[row] += paired(np.uint64(column), bits[row, column])
    return keys
