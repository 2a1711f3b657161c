"""Shock graphs: a silhouette as the pieces of its medial axis."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from imkern.features.base import Extractor
from imkern.features.merging import cut, merge_order
from imkern.runtime.errors import require_count
from imkern.structures import Graphs

SIDE = 128  # every silhouette is redrawn this large
N_MEASURES = 8


def _silhouette(pixels: np.ndarray) -> np.ndarray:
    """Light on dark or dark on light: the background is what most of the border shows."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    mask = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return 1 - mask if border.mean() > 0.5 else mask


class ShockGraphs(Extractor):
    """The medial axis of each silhouette, cut into at most ``n_pieces`` pieces that neighbour where they touch.

    The attribute ``shock`` holds a piece's radius, how fast that changes, its direction, its place in the
    shape, and whether it is a tip or a fork. It does not depend on the shape's size or position. Compare
    it with ``vertex_kernel="gaussian"``. A vertex weighs the area that it sweeps. A blank picture has none.
    """

    def __init__(self, *, n_pieces: int = 20) -> None:
        self.n_pieces = n_pieces

    def _check_settings(self) -> None:
        require_count("n_pieces", self.n_pieces)

    def _describe(self, pixels: np.ndarray) -> Graphs:
        from skimage.morphology import medial_axis

        mask = _silhouette(pixels)
        left, top, width, height = cv2.boundingRect(mask)
        zoom = SIDE / max(width, height, 1)
        shape = max(1, round(width * zoom)), max(1, round(height * zoom))
        drawn = cv2.resize(mask[top : top + height + 1, left : left + width + 1].astype(np.float32), shape)
        inside = cv2.GaussianBlur(np.pad(drawn, 8), (0, 0), 2) > 0.5  # every bump would grow a branch
        if not inside.any():
            return Graphs.from_lists([([], {"shock": np.zeros((0, N_MEASURES))}, [])])._placed(np.zeros((0, 2)))
        axis, distance = medial_axis(inside, return_distance=True, rng=0)
        points, unit = np.argwhere(axis)[:, ::-1], np.sqrt(inside.sum())
        links = KDTree(points).query_pairs(1.5, output_type="ndarray")
        shocks = np.column_stack([points - np.argwhere(inside).mean(0)[::-1], distance[axis]]) / unit
        pieces = cut(merge_order(np.ones(len(points)), shocks * (1, 1, 2), links), len(points), self.n_pieces)

        members = [pieces == piece for piece in range(pieces.max() + 1)]
        centres, joins = (
            np.array([points[m].mean(0) for m in members]),
            np.vstack([pieces[links], pieces[links][:, ::-1]]),
        )
        neighbours = [
            sorted(
                set(joins[joins[:, 0] == i, 1].tolist()) - {i}, key=lambda j: np.arctan2(*(centres[j] - centre)[::-1])
            )
            for i, centre in enumerate(centres)
        ]
        labels = [_measures(shocks[m], len(around)) for m, around in zip(members, neighbours)]
        swept = np.array([shocks[m, 2].sum() for m in members])
        places = ((centres - 7.5) / zoom + (left, top)) / mask.shape[::-1]
        return Graphs.from_lists([(neighbours, {"shock": labels}, swept / swept.mean())])._placed(places)


def _measures(shocks: np.ndarray, degree: int) -> list[float]:
    """From the (x, y, radius) along one piece, each scaled to vary by about 1."""
    (x, y, radius), moments = shocks.mean(0), np.cov(shocks.T, bias=True)
    extent = moments[0, 0] + moments[1, 1] + 1e-9
    direction = (moments[0, 0] - moments[1, 1]) / extent, 2 * moments[0, 1] / extent
    slope = np.sqrt(moments[2, 2] / extent)
    return [8 * radius, 2 * slope, *np.multiply(direction, 0.5), 3 * x, 3 * y, 0.5 * (degree < 2), 0.5 * (degree > 2)]
