"""What a collection without labels shows: its clusters and its map.

An unreadable picture keeps its place in each result, and is named in ``errors``.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imkern.io.pictures import as_list, name_of
from imkern.learn.clustering import cluster_points
from imkern.models.space import Space
from imkern.runtime.errors import require_count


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
