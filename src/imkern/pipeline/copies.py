"""Pictures with one coarse layout: a quick first look for copies, which ``repeats`` takes further."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imkern.kernels import ChiSquared
from imkern.pipeline.channels import COLOURS, FINGERPRINTS, HISTOGRAMS, LAYOUTS, THUMBNAILS
from imkern.runtime import ImkernWarning, warn
from imkern.runtime.cache import digest
from imkern.structures.channels import Channels

# Cosines of two pictures' layouts, set by hand on the development pictures.
# Unrelated pictures of a class score under 0.4 there.
SAME_SCENE, SAME_PICTURE = 0.6, 0.97
SAME_COLOURS = 0.9  # exp(−χ²) of the histograms, which tells a copy from a like layout in other colours; set by hand
# These only bound the work and the output.
CHUNK, MOST_PAIRS_PER_PICTURE, MOST_CHECKED_PAIRS, MOST_NAMED_PAIRS = 1024, 20, 1000, 5


class ConflictWarning(ImkernWarning):
    """One picture has two labels."""


class Pair(NamedTuple):
    similarity: float
    first: int
    second: int


def fingerprints(channels: Channels) -> Channels:
    """The few channels that this module needs."""
    return Channels({source: channels.named[source] for source in (FINGERPRINTS, COLOURS)})


def picture_digests(channels: Channels) -> np.ndarray:
    """``(n,)`` whole numbers, which are equal for pictures with equal pixels."""
    return np.array([int(digest(thumbnail)[:16], 16) for thumbnail in THUMBNAILS.of(channels)], np.uint64)


def similar_pairs(channels: Channels) -> list[Pair]:
    """The pairs of pictures that look like shots of one scene, the most alike first."""
    layouts = LAYOUTS.of(channels)
    similarities: dict[tuple[int, int], float] = {}
    for start in range(0, len(layouts), CHUNK):
        for i, row in enumerate(layouts[start : start + CHUNK] @ layouts.T, start):
            near = np.flatnonzero(row > SAME_SCENE)
            nearest = near[np.argsort(-row[near], kind="stable")[:MOST_PAIRS_PER_PICTURE]]
            similarities |= {(min(i, j), max(i, j)): float(row[j]) for j in nearest.tolist() if j != i}
    # A blank picture has no layout, so its copies are found by their thumbnails.
    first_seen: dict[bytes, int] = {}
    for j, thumbnail in enumerate(THUMBNAILS.of(channels)):
        if (i := first_seen.setdefault(thumbnail, j)) != j:
            similarities[i, j] = 1.0
    return sorted((Pair(similarity, i, j) for (i, j), similarity in similarities.items()), reverse=True)


def find_groups(pairs: Sequence[Pair], codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """``groups``, joined further along these pairs. Each is named by its first member.

    The most alike pictures of a class are joined first. Views of a turning object link up one after another, so a
    group stops growing at half of its class.
    """
    groups = groups.copy()
    group_sizes = np.bincount(groups, minlength=len(groups))
    class_sizes = np.bincount(codes)
    for _, i, j in pairs:
        kept, joined = sorted(groups[[i, j]])
        fits = group_sizes[kept] + group_sizes[joined] <= class_sizes[codes[i]] // 2
        if codes[i] == codes[j] and kept != joined and fits:
            groups[groups == joined] = kept
            group_sizes[kept] += group_sizes[joined]
    return groups


def warn_of_conflicts(pairs: Sequence[Pair], channels: Channels, labels: np.ndarray, names: Sequence[str]) -> None:
    histograms = HISTOGRAMS.of(channels)

    def same_colours(i: int, j: int) -> bool:
        return ChiSquared()(histograms[[i]], histograms[[j]])[0, 0] > SAME_COLOURS

    suspects = [(i, j) for similarity, i, j in pairs if similarity > SAME_PICTURE and labels[i] != labels[j]]
    conflicts = [(i, j) for i, j in suspects[:MOST_CHECKED_PAIRS] if same_colours(i, j)]
    for i, j in conflicts[:MOST_NAMED_PAIRS]:
        both = f"{names[i]} is {labels[i]}, but {names[j]} is {labels[j]}"
        warn(f"the same picture has two labels: {both}", ConflictWarning)
    if len(conflicts) > MOST_NAMED_PAIRS:
        warn(f"{len(conflicts) - MOST_NAMED_PAIRS} more pairs of like pictures have two labels", ConflictWarning)


def describe_groups(groups: np.ndarray) -> str:
    """A sentence on the groups that were found, or nothing if there are none."""
    sizes = np.unique(groups, return_counts=True)[1]
    repeated = sizes[sizes > 1]
    if not len(repeated):
        return ""
    noun = "group" if len(repeated) == 1 else "groups"
    return f"{repeated.sum()} pictures look like copies or repeated shots, in {len(repeated)} {noun}"
