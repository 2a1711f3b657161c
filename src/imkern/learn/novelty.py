"""When an item is unlike all that a model was taught."""

import numpy as np

NOVEL_SHARE = 0.05  # of items like the training ones that are called novel all the same; the usual level


def novelty_threshold(gram: np.ndarray, groups: np.ndarray) -> float:
    """An item is novel if no labelled item resembles it this much.

    All but ``NOVEL_SHARE`` of the labelled items, whose Gram matrix is given, have such a neighbour in another group.
    """
    same_group = groups[:, None] == groups
    nearest = np.where(same_group, 0, gram).max(1)
    return float(np.quantile(nearest, NOVEL_SHARE))
