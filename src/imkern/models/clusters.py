"""Groups of like pictures, without labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imkern.io.pictures import as_list
from imkern.learn.clustering import cluster_points
from imkern.pipeline.extraction import named_errors
from imkern.pipeline.presets import make_kernel
from imkern.pipeline.similarities import Similarities
from imkern.runtime.errors import require_count


@dataclass(frozen=True, kw_only=True)
class Clusters:
    """The outcome of :func:`imkern.cluster`.

    Attributes
    ----------
    labels : ndarray of int, of shape (n,)
        Each picture's cluster. 0 is the largest, and -1 stands for an unreadable picture.
    errors : dict of str to str
        Why each unreadable picture could not be read.
    """

    labels: np.ndarray
    errors: dict[str, str]


def cluster(
    pictures: Any, n_clusters: int | None = None, *, preset: str = "auto", backbone: str | None = None
) -> Clusters:
    """Group like pictures, by Ward's rule on their kernel PCA coordinates.

    Parameters
    ----------
    pictures : sequence of n paths, arrays or PIL images
        One that cannot be read keeps its place in the result, and is named in its ``errors``.
    n_clusters : int, default=None
        By default the number from 2 to 50 with the best silhouette.
    preset : {"auto", "fast", "classic", "deep", "deep-only", "best"}, default="auto"
        The features and kernels. ``"auto"`` is deep, but classic where the weights cannot be had.
    backbone : str or path, default=None
        For the deep presets: a model on the Hugging Face hub, or a local folder. By default DINOv2-small.

    Returns
    -------
    clusters : Clusters
        Each picture's cluster.

    References
    ----------
    Ward (1963). Hierarchical grouping to optimize an objective function. JASA 58.
    """
    pictures = as_list(pictures)
    if n_clusters is not None:
        require_count("the number of clusters", n_clusters, most=len(pictures))
    found = Similarities(make_kernel(preset, backbone=backbone), pictures).principal_components()
    clusters = np.full(len(pictures), -1)
    clusters[found.indices] = cluster_points(found.points, n_clusters)
    return Clusters(labels=clusters, errors=named_errors(pictures, found.errors))
