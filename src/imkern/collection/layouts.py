"""Pairs of pictures with a similar coarse layout: the candidates that the finder then compares in detail."""

from collections.abc import Iterator
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.fft import dctn

from imkern.collection.pixels import SYMMETRIES, transformed

# All were set by hand on the development pictures.
SAME_SCENE = 0.6  # the cosine of two layouts. Unrelated pictures of a class score under 0.4
MAX_COPY_DISTANCE = 0.8  # squared, between the layouts of two copies. It is wide, since noise fills a plain background
N_FREQUENCIES = 12  # per axis, of the 26 that a layout has; the higher ones are mostly noise
# These only bound the work.
CHUNK, N_SIMILAR, N_COPY_CANDIDATES = 1024, 20, 4


class Pair(NamedTuple):
    similarity: float
    first: int
    second: int


def nearest_neighbours(vectors: np.ndarray, k: int) -> Iterator[tuple[int, list[int]]]:
    """Each row, with the ``k`` others that are nearest to it."""
    vectors = np.asarray(vectors, np.float32)
    k = min(k, len(vectors) - 1)
    squared_lengths = np.vecdot(vectors, vectors)
    for start in range(0, len(vectors) if k > 0 else 0, CHUNK):
        distances = squared_lengths - 2 * vectors[start : start + CHUNK] @ vectors.T  # up to a constant per row
        np.fill_diagonal(distances[:, start:], np.inf)
        yield from enumerate(np.argpartition(distances, k - 1, axis=1)[:, :k].tolist(), start)


def similar_pairs(layouts: np.ndarray, k: int = N_SIMILAR, above: float = SAME_SCENE) -> list[Pair]:
    """Each picture with those of its ``k`` nearest that are similar enough, the most similar pair first."""
    cosines = {}
    for i, neighbours in nearest_neighbours(layouts, k):
        for j, cosine in zip(neighbours, (layouts[neighbours] @ layouts[i]).tolist()):
            if cosine > above:
                cosines[min(i, j), max(i, j)] = cosine
    return sorted((Pair(cosine, i, j) for (i, j), cosine in cosines.items()), reverse=True)


def copy_candidates(layouts: np.ndarray) -> list[tuple[int, int]]:
    """The pairs whose layouts agree, perhaps mirrored or turned by quarters, the closest first."""
    side = isqrt(layouts.shape[1])
    grids = np.asarray(layouts, np.float32).reshape(-1, side, side)
    # A mirror changes only the signs of the cosine transform, and a quarter turn also transposes it.
    magnitudes = np.abs(dctn(grids, axes=(1, 2), norm="ortho")[:, :N_FREQUENCIES, :N_FREQUENCIES])
    invariants = (magnitudes + magnitudes.transpose(0, 2, 1))[:, *np.triu_indices(N_FREQUENCIES)]
    distances = {}
    for i, neighbours in nearest_neighbours(invariants, N_COPY_CANDIDATES):
        views = np.array([transformed(grids[i], symmetry) for symmetry in SYMMETRIES])
        closest = np.square(grids[neighbours][:, None] - views).sum((2, 3)).min(1)
        for j, distance in zip(neighbours, closest.tolist()):
            if distance < MAX_COPY_DISTANCE:
                distances[min(i, j), max(i, j)] = distance
    return sorted(distances, key=distances.__getitem__)
