"""What a collection without labels shows: its clusters, its outliers and its map.

An unreadable picture keeps its place in each result, and is named in ``errors``.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imkern.io.pictures import as_list, name_of
from imkern.kernels import local
from imkern.learn.clustering import cluster_points
from imkern.models.explanation import footprints
from imkern.models.space import Space, named_errors
from imkern.runtime import require
from imkern.runtime.errors import require_count

NORMAL_NEIGHBOURS, MOST_NEIGHBOURS = 3, 20


@dataclass(frozen=True, kw_only=True)
class Clusters:
    labels: np.ndarray  # 0 is the largest cluster; -1 is unreadable
    errors: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Write it as a page with ``imkern.report.write_map``."""

    names: list[str]
    points: np.ndarray  # (n, 2); NaN if unreadable
    thumbnails: list[bytes] = field(repr=False)  # JPEG files; empty if unreadable
    errors: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Outliers:
    scores: np.ndarray  # higher is odder; NaN if unreadable
    errors: dict[str, str]
    _pictures: list[Any] = field(repr=False)
    _space: Space = field(repr=False)
    _neighbours: np.ndarray = field(repr=False)

    def unmatched(self, index: int) -> np.ndarray:
        """For one picture, a map of how far each part is from every part of the pictures most like it."""
        query = self._space.reader.whole([self._pictures[index]], skip=False).channels
        others, maps = self._space.reference[self._neighbours[index]], []
        for term in (term for term in self._space.terms if term.has_parts and "/" in term.channel):  # regions only
            sides = [local.lay_out(v, np.array([len(v)]), term.metric) for v in map(term.values, (query, others))]
            gaps = local.dissimilarity_matrix(sides[0], 0, sides[1], 0).min(1)
            masks = footprints(query.at(term.channel))
            maps.append(np.tensordot(gaps, masks / masks.max((1, 2), keepdims=True), 1))
        return np.mean(maps, axis=0)


def cluster(
    pictures: Any, n_clusters: int | None = None, *, preset: str = "auto", backbone: str | None = None
) -> Clusters:
    """Group like pictures. Without ``n_clusters``, the number from 2 to 50 with the best silhouette is taken."""
    pictures = as_list(pictures)
    if n_clusters is not None:
        require_count("the number of clusters", n_clusters, most=len(pictures))
    indices, points, _, errors = Space(pictures, preset, backbone).coordinates()
    labels = np.full(len(pictures), -1)
    labels[indices] = cluster_points(points, n_clusters)
    return Clusters(labels=labels, errors=errors)


def lay_out(pictures: Any, *, preset: str = "auto", backbone: str | None = None) -> Layout:
    """Place the pictures in a plane by kernel PCA."""
    pictures = as_list(pictures)
    indices, coordinates, found, errors = Space(pictures, preset, backbone).coordinates()
    points, thumbnails = np.full((len(pictures), 2), np.nan), dict(zip(indices.tolist(), found))
    points[indices] = coordinates[:, :2]
    names = [name_of(picture, i) for i, picture in enumerate(pictures)]
    return Layout(
        names=names, points=points, thumbnails=[thumbnails.get(i, b"") for i in range(len(names))], errors=errors
    )


def outliers(pictures: Any, normal: Any = None, *, preset: str = "auto", backbone: str | None = None) -> Outliers:
    """Score each picture by its distance from the nearest ``normal`` pictures, or else from the nearest of the others.

    The score is the mean squared distance in the kernel's space, in units of the distance between two typical pictures.
    """
    pictures = as_list(pictures)
    space = Space(pictures if normal is None else normal, preset, backbone)
    n = len(space.reference)
    require(n >= (3 if normal is None else 2), "there are too few readable pictures to tell what is usual")
    # Among the pictures themselves, enough neighbours that a few odd ones cannot vouch for each other.
    count = int(np.clip(n // 4, 1, MOST_NEIGHBOURS)) if normal is None else min(NORMAL_NEIGHBOURS, n)
    scores, neighbours = np.full(len(pictures), np.nan), np.zeros((len(pictures), count), int)
    errors, typical = (
        {} if normal is None else named_errors(space.pictures, space.errors),
        max(1 - space.gram.mean(), 1e-6),
    )
    for batch, rows in space.rows(None if normal is None else pictures):
        errors |= named_errors(pictures, batch.errors)
        if normal is None:
            rows = np.where(batch.indices[:, None] == space.indices, -np.inf, rows)
        neighbours[batch.indices] = nearest = np.argsort(-rows, axis=1, kind="stable")[:, :count]
        scores[batch.indices] = np.maximum(1 - np.take_along_axis(rows, nearest, 1).mean(1), 0) / typical
    return Outliers(scores=scores, errors=errors, _pictures=pictures, _space=space, _neighbours=neighbours)
