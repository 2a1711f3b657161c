"""Repeated shots of one thing must stay on one side of a split, or the estimate flatters the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imkern.kernels import ChiSquared
from imkern.runtime import require, warn
from imkern.structures.channels import Channels

# Values of the linear kernel on the pictures' layouts. Unrelated pictures of a class score under 0.4.
SAME_SCENE, SAME_PICTURE = 0.6, 0.97
_CHUNK, _MOST_LINKS = 1024, 20


def number_groups(groups: Any, n: int) -> np.ndarray:
    """Group names as whole numbers. A picture with an empty name is a group of its own."""
    names = np.asarray(groups).astype(str)
    require(names.shape == (n,), f"expected a group for each of the {n} pictures, got shape {names.shape}")
    return np.where(names == "", n + np.arange(n), np.unique(names, return_inverse=True)[1])


def _links(channels: Channels) -> list[tuple[float, int, int]]:
    """Pairs of pictures that look like shots of one scene, the most alike first."""
    layouts, found = channels.at("likeness/layout"), dict[tuple[int, int], float]()
    for start in range(0, len(layouts), _CHUNK):
        for i, row in enumerate(layouts[start : start + _CHUNK] @ layouts.T, start):
            near = np.flatnonzero(row > SAME_SCENE)
            near = near[np.argsort(-row[near], kind="stable")[:_MOST_LINKS]]
            found |= {(min(i, j), max(i, j)): float(row[j]) for j in near.tolist() if j != i}
    first_seen: dict[bytes, int] = {}
    for j, thumbnail in enumerate(channels.at("likeness/thumbnail")):  # a blank picture has no layout
        if (i := first_seen.setdefault(thumbnail, j)) != j:
            found[i, j] = 1.0
    return sorted(((value, i, j) for (i, j), value in found.items()), reverse=True)


def find_groups(channels: Channels, kinds: np.ndarray) -> np.ndarray:
    """Join the most alike pictures of a class first.

    Views of a turning object link up one after another, so a group stops at half of its class. Only
    copies of one picture may go further, and never to the whole class.
    """
    groups, class_sizes = np.arange(len(kinds)), np.bincount(kinds)
    sizes = np.ones(len(kinds), int)
    for value, i, j in _links(channels):
        a, b = sorted(groups[[i, j]])
        most = class_sizes[kinds[i]] - 1 if value > 0.999 else class_sizes[kinds[i]] // 2
        if kinds[i] == kinds[j] and a != b and sizes[a] + sizes[b] <= most:
            groups[groups == b] = a
            sizes[a] += sizes[b]
    return groups


def warn_of_conflicts(channels: Channels, labels: np.ndarray, names: Sequence[str]) -> None:
    colours = channels.at("colours")
    suspects = [(i, j) for value, i, j in _links(channels) if value > SAME_PICTURE and labels[i] != labels[j]]
    conflicts = [(i, j) for i, j in suspects[:1000] if ChiSquared()(colours[[i]], colours[[j]])[0, 0] > 0.9]
    for i, j in conflicts[:5]:
        warn(f"the same picture has two labels: {names[i]} is {labels[i]}, but {names[j]} is {labels[j]}")
    if len(conflicts) > 5:
        warn(f"{len(conflicts) - 5} more pairs of like pictures have two labels")


def describe_groups(groups: np.ndarray) -> str:
    sizes = np.unique(groups, return_counts=True)[1]
    repeated = sizes[sizes > 1]
    count = f"{len(repeated)} group{'s' * (len(repeated) > 1)}"
    return f"{repeated.sum()} pictures look like copies or repeated shots, in {count}" if len(repeated) else ""
