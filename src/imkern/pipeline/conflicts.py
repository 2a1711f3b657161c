"""One picture with two labels."""

from collections.abc import Sequence

import numpy as np

from imkern.kernels import ChiSquared
from imkern.pipeline.alignment import sketch_of
from imkern.pipeline.channels import HISTOGRAMS, THUMBNAILS
from imkern.pipeline.copies import similar_pairs
from imkern.pipeline.repeats import EXACT_LAYOUT, SAME, compare
from imkern.runtime import ImkernWarning, warn
from imkern.structures.channels import Channels

# Set by hand on the development pictures.
SAME_PICTURE = 0.97  # the cosine of two layouts
SAME_COLOURS = 0.9  # exp(−χ²) of the histograms, which tells a copy from a like layout in other colours
MOST_CHECKED_PAIRS, MOST_NAMED_PAIRS = 200, 5  # these only bound the work and the output


class ConflictWarning(ImkernWarning):
    """One picture has two labels."""


def warn_of_conflicts(channels: Channels, labels: np.ndarray, names: Sequence[str]) -> None:
    histograms, thumbnails = HISTOGRAMS.of(channels), THUMBNAILS.of(channels)

    def is_same(similarity: float, i: int, j: int) -> bool:
        if ChiSquared()(histograms[[i]], histograms[[j]])[0, 0] <= SAME_COLOURS:
            return False
        # Two parts in one fixture differ only in their fine detail.
        return similarity > EXACT_LAYOUT or compare(sketch_of(thumbnails[i]), sketch_of(thumbnails[j]), None) > SAME

    pairs = [pair for pair in similar_pairs(channels) if pair.similarity > SAME_PICTURE]
    suspects = [pair for pair in pairs if labels[pair.first] != labels[pair.second]]
    conflicts = [pair for pair in suspects[:MOST_CHECKED_PAIRS] if is_same(*pair)]
    for _, i, j in conflicts[:MOST_NAMED_PAIRS]:
        both = f"{names[i]} is {labels[i]}, but {names[j]} is {labels[j]}"
        warn(f"the same picture has two labels: {both}", ConflictWarning)
    if len(conflicts) > MOST_NAMED_PAIRS:
        warn(f"{len(conflicts) - MOST_NAMED_PAIRS} more pairs of like pictures have two labels", ConflictWarning)
