"""Groups of pictures that show one thing: copies, however changed, and repeated shots."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imkern.pipeline.alignment import Sketch, likeness, motion_between, proposals, sketch_of
from imkern.pipeline.channels import THUMBNAILS
from imkern.pipeline.copies import Pair, find_groups, similar_pairs
from imkern.runtime.tasks import Task, run
from imkern.structures.channels import Channels

# Likenesses, read off the development halves. Unrelated pictures stay under 0.3 there and copies over 0.6, while two
# parts in one fixture reach 0.9.
ALIKE, SAME = 0.5, 0.94
STANDS_OUT = 0.35  # in a fixture, a repeat lacks at most this share of what a usual pair lacks to 1
# A web of alike pictures is a fixture if it has over half of a class, more pictures than this, or so many of its
# links between classes.
LARGEST_GROUP, MIXED_LINKS = 24, 0.2
# Cosines of two layouts that count as alike, and as the same, since a tiny or blurred copy has no fine detail left.
SAME_LAYOUT, EXACT_LAYOUT = 0.93, 0.995
N_LAYOUT_PARTNERS, CHUNK = 2, 16


class Repeats(NamedTuple):
    """Each picture's group, named by its first member."""

    groups: np.ndarray
    cautious_groups: np.ndarray  # these also join what may be the same thing, or another in the same fixture


def find_repeats(channels: Channels, codes: np.ndarray) -> Repeats:
    """A group stays within a class. ``codes`` are the pictures' class indices."""
    n, by_layout = len(codes), similar_pairs(channels)
    links = _alike_pairs(THUMBNAILS.of(channels), by_layout)
    values = np.array([link.similarity for link in links])
    first, second = np.array([link[1:] for link in links], int).reshape(-1, 2).T
    is_own_class = codes[first] == codes[second]

    is_repeat = is_own_class.copy()
    webs, class_sizes = _components(n, first, second), np.bincount(codes)
    for web in np.unique(webs[first]):
        inside, members = webs[first] == web, np.bincount(codes[webs == web], minlength=len(class_sizes))
        is_large = members.sum() > LARGEST_GROUP or (2 * members > class_sizes + 1).any()
        if is_large or (members.sum() > 2 and 1 - is_own_class[inside].mean() > MIXED_LINKS):
            aligned = values[inside & (values > ALIKE)]
            least = min(SAME, 1 - STANDS_OUT * (1 - np.median(aligned))) if len(aligned) else SAME
            is_repeat[inside] &= values[inside] >= least
    groups = _components(n, first[is_repeat], second[is_repeat])
    return Repeats(groups, find_groups(sorted([*links, *by_layout], reverse=True), codes, groups))


def _components(n: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    numbers = connected_components(coo_array((np.ones(len(first)), (first, second)), (n, n)), directed=False)[1]
    return np.unique(numbers, return_index=True)[1][numbers]


def _alike_pairs(thumbnails: Sequence[bytes], by_layout: Sequence[Pair]) -> list[Pair]:
    sketches = list(_in_chunks(sketch_of, [(thumbnail,) for thumbnail in thumbnails]))
    found = {(i, j): ALIKE for similarity, i, j in by_layout if similarity > SAME_LAYOUT}
    found |= {(i, j): 1.0 for similarity, i, j in by_layout if similarity > EXACT_LAYOUT}

    # With None for the mirror, the two are tried as they lie.
    trials: list[tuple[int, int, bool | None]] = list(proposals(sketches))
    n_partners = np.zeros(len(sketches), int)
    for _, i, j in by_layout:
        if min(n_partners[[i, j]]) < N_LAYOUT_PARTNERS:
            n_partners[[i, j]] += 1
            trials.append((i, j, None))
    trials = [trial for trial in trials if found.get(trial[:2]) != 1]
    values = _in_chunks(compare, [(sketches[i], sketches[j], mirror) for i, j, mirror in trials])
    for (i, j, _), value in zip(trials, values, strict=True):
        if value > found.get((i, j), ALIKE):
            found[i, j] = value
    return [Pair(value, i, j) for (i, j), value in found.items()]


def compare(one: Sketch, other: Sketch, is_mirrored: bool | None) -> float:
    if is_mirrored is None:
        return likeness(one, other, np.eye(2, 3) * np.divide(other.grey.shape, one.grey.shape)[::-1, None])
    motion = motion_between(one, other, is_mirrored)
    return 0.0 if motion is None else likeness(one, other, motion)


def _in_chunks(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    tasks = [Task(partial(_each, function), (calls[start : start + CHUNK],)) for start in range(0, len(calls), CHUNK)]
    for results in run(tasks, len(tasks), "Looking for copies"):
        yield from results


def _each(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    return [function(*arguments) for arguments in calls]
