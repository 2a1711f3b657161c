"""One picture with two labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imkern.collection.copies import confirmed_copies, likely_copies
from imkern.io.pictures import Reading
from imkern.runtime import ImkernWarning, warn
from imkern.structures.channels import Channels

MOST_CHECKED_PAIRS, MOST_NAMED_PAIRS = 200, 5  # these only bound the work and the output


class ConflictWarning(ImkernWarning):
    """One picture has two labels."""


def warn_of_conflicts(
    pictures: Sequence[Any], fingerprints: Channels, reading: Reading, labels: np.ndarray, names: Sequence[str]
) -> None:
    suspects = [(i, j) for i, j in likely_copies(fingerprints) if labels[i] != labels[j]]
    conflicts = confirmed_copies(pictures, suspects[:MOST_CHECKED_PAIRS], reading)
    for i, j in conflicts[:MOST_NAMED_PAIRS]:
        both = f"{names[i]} is {labels[i]}, but {names[j]} is {labels[j]}"
        warn(f"the same picture has two labels: {both}", ConflictWarning)
    if len(conflicts) > MOST_NAMED_PAIRS:
        warn(f"{len(conflicts) - MOST_NAMED_PAIRS} more pairs of copies have two labels", ConflictWarning)
