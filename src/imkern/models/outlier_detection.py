"""Outliers: how far a picture, and each of its regions, is from the pictures most like it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cv2
import numpy as np

from imkern.features.adjacency import MAP_SIDE
from imkern.io.pictures import as_list
from imkern.models.explanation import footprints
from imkern.models.inspection.inspector import ImageInspector
from imkern.pipeline.extraction import named_errors
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.presets import make_kernel
from imkern.pipeline.similarities import Similarities
from imkern.pipeline.terms import NEGLIGIBLE, Term
from imkern.runtime import require
from imkern.structures.channels import Channels

MOST_NEIGHBOURS = 20  # chosen on the development half of Corel-1K
# Among the pictures themselves, a quarter are neighbours, so that a few odd ones cannot vouch for each other.
NEIGHBOUR_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Outliers:
    """The outcome of :func:`imkern.outliers`.

    Attributes
    ----------
    scores : ndarray of shape (n,)
        Higher is odder; NaN if unreadable.
    errors : dict of str to str
        Why each unreadable picture could not be read.
    """

    scores: np.ndarray
    errors: dict[str, str]
    _map: Callable[[int], np.ndarray] = field(repr=False)

    def unmatched(self, index: int) -> np.ndarray:
        """Map how far each part of one picture is from every part of the pictures most like it.

        Parameters
        ----------
        index : int
            The picture's position.

        Returns
        -------
        heat : ndarray of shape (64, 64)
            A grid stretched over the picture, for :func:`imkern.report.plot_heat`.
        """
        return self._map(index)


def _unmatched(usual: Similarities, neighbours: np.ndarray, index: int) -> np.ndarray:
    query = usual.kernel.extraction.describe([usual.pictures[index]]).channels
    others = usual.reference.channels[neighbours[index]]
    maps = []
    for term in _region_terms(usual.kernel):
        masks = footprints(term.channel.of(query))
        masks /= masks.max((1, 2), keepdims=True)
        maps.append(np.tensordot(_nearest_distances(term, query, others), masks, 1))
    return np.mean(maps, axis=0)


def _anomaly_map(inspector: ImageInspector, pictures: list[Any], index: int) -> np.ndarray:
    return cv2.resize(inspector.anomaly_map(pictures[index]), (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)


def _region_terms(kernel: PictureKernel) -> list[Term]:
    """The terms that compare regions, the finest last."""
    terms = [term for term in kernel.terms if term.channel.n_regions]
    return sorted(terms, key=lambda term: term.channel.n_regions or 0)


def _nearest_distances(term: Term, query: Channels, others: Channels) -> np.ndarray:
    """From each part of one picture to the nearest part of any of the others."""
    return term.distances(term.descriptors(query), term.descriptors(others)).min(1)


def outliers(pictures: Any, normal: Any = None, *, preset: str = "auto", backbone: str | None = None) -> Outliers:
    """Score each picture by its distance from the nearest of the others, or from normal pictures.

    The first is the mean squared distance in the kernel's space, in units of that between two typical pictures.

    Parameters
    ----------
    pictures : sequence of n paths, arrays or PIL images
        One that cannot be read keeps its place in the result, and is named in its ``errors``.
    normal : sequence of pictures, default=None
        What is usual. With these, the score is that of an :class:`ImageInspector`, so that a small defect counts.
    preset : {"auto", "fast", "classic", "deep", "deep-only", "best"}, default="auto"
        The features and kernels. ``"auto"`` is deep, but classic where the weights cannot be had.
    backbone : str or path, default=None
        For the deep presets: a model on the Hugging Face hub, or a local folder. By default DINOv2-small.

    Returns
    -------
    outliers : Outliers
        Each picture's score.

    References
    ----------
    Angiulli and Pizzuti (2002). Fast outlier detection in high dimensional spaces. PKDD.
    """
    pictures = as_list(pictures)
    if normal is not None:
        return _against_normal(pictures, normal, preset, backbone)
    usual = Similarities(make_kernel(preset, backbone=backbone), pictures)
    reference = usual.reference
    require(len(reference.indices) >= 3, "there are too few readable pictures to tell what is usual")
    n_neighbours = int(np.clip(len(reference.indices) * NEIGHBOUR_SHARE, 1, MOST_NEIGHBOURS))
    between_pictures = max(1 - usual.gram.mean(), NEGLIGIBLE)

    scores = np.full(len(pictures), np.nan)
    neighbours = np.zeros((len(pictures), n_neighbours), int)
    errors: dict[str, str] = {}
    for batch, rows in usual.own_rows():
        errors |= named_errors(pictures, batch.errors)
        rows = np.where(batch.indices[:, None] == reference.indices, -np.inf, rows)
        for index, row in zip(batch.indices, rows):
            neighbours[index] = np.argsort(-row, kind="stable")[:n_neighbours]
            scores[index] = max(1 - row[neighbours[index]].mean(), 0) / between_pictures
    return Outliers(scores=scores, errors=errors, _map=partial(_unmatched, usual, neighbours))


def _against_normal(pictures: list[Any], normal: Any, preset: str, backbone: str | None) -> Outliers:
    normal = as_list(normal)
    # No threshold is used, so nothing need be promised of it.
    inspector = ImageInspector(preset, false_rejects=0.5, backbone=backbone, unreadable="skip")
    inspector.fit(normal, groups=range(len(normal)))
    said = list(inspector.review(pictures))
    errors = inspector.skipped_ | {one.path: one.error for one in said if one.error}
    scores = np.array([one.score for one in said], float)
    return Outliers(scores=scores, errors=errors, _map=partial(_anomaly_map, inspector, pictures))
