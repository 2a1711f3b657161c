"""Pictures with one coarse layout: a quick first look for copies, which ``repeats`` takes further."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imkern.pipeline.channels import COLOURS, FINGERPRINTS, LAYOUTS, THUMBNAILS
from imkern.runtime.cache import digest
from imkern.structures.channels import Channels

# The cosine of two pictures' layouts, set by hand on the development pictures.
# Unrelated pictures of a class score under 0.4 there.
SAME_SCENE = 0.6
CHUNK, MOST_PAIRS_PER_PICTURE = 1024, 20  # these only bound the work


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


def describe_groups(groups: np.ndarray) -> str:
    """A sentence on the groups that were found, or nothing if there are none."""
    sizes = np.unique(groups, return_counts=True)[1]
    repeated = sizes[sizes > 1]
    if not len(repeated):
        return ""
    noun = "group" if len(repeated) == 1 else "groups"
    return f"{repeated.sum()} pictures look like copies or repeated shots, in {len(repeated)} {noun}"
