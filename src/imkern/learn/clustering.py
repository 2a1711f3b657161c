"""Clusters of points in a kernel's space, by Ward's rule on smoothed coordinates."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

MOST_CLUSTERS = 50  # when their number is chosen
SAMPLE = 3000  # points from which the tree is built; the others join the nearest cluster


def cluster_points(points: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Cluster numbers, 0 for the largest. ``points`` are centred, along their principal axes."""
    # Damping the leading axes lets finer differences count.
    points = normalize(points / np.sqrt(points.std(0) + 1e-9))
    chosen = np.sort(np.random.default_rng(0).permutation(len(points))[: max(SAMPLE, n_clusters or 0)])
    sample = smooth = points[chosen]
    n_neighbours = int(np.clip(len(sample) // max(15, 3 * (n_clusters or 0)), 1, 8))
    neighbours = np.argsort(-sample @ sample.T, axis=1, kind="stable")[:, :n_neighbours]
    for _ in range(2):
        smooth = normalize(sum(smooth[column] for column in neighbours.T))
    tree = ward(smooth) if len(sample) > 1 else None

    def cut(count: int) -> np.ndarray:
        return np.zeros(1, int) if tree is None else fcluster(tree, count, "maxclust") - 1

    if n_clusters is None:
        distances = np.maximum(1 - sample @ sample.T, 0) * (1 - np.eye(len(sample)))
        cuts = [labels for labels in map(cut, range(2, min(MOST_CLUSTERS, len(sample) // 2) + 1)) if labels.any()]
        found = max(cuts, key=lambda labels: silhouette_score(distances, labels, metric="precomputed"), default=cut(1))
    else:
        found = cut(n_clusters)
    centres = normalize([sample[found == label].mean(0) for label in range(found.max() + 1)])
    labels = (points @ centres.T).argmax(1)
    labels[chosen] = found
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
