"""Outliers: how far a picture, and each of its regions, is from the pictures most like it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imkern.io.pictures import as_list
from imkern.models.explanation import footprints
from imkern.pipeline.extraction import named_errors
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.presets import make_kernel
from imkern.pipeline.similarities import Similarities
from imkern.pipeline.terms import NEGLIGIBLE, Term
from imkern.runtime import require
from imkern.structures.channels import Channels

# These were chosen on the development halves of the Corel and magnetic tile sets.
NORMAL_NEIGHBOURS, MOST_NEIGHBOURS = 3, 20
WORST_REGION_WEIGHT = 0.5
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
    _pictures: list[Any] = field(repr=False)
    _usual: Similarities = field(repr=False)
    _neighbours: np.ndarray = field(repr=False)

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
        kernel = self._usual.kernel
        query = kernel.extraction.describe([self._pictures[index]]).channels
        neighbours = self._usual.reference.channels[self._neighbours[index]]
        maps = []
        for term in _region_terms(kernel):
            masks = footprints(term.channel.of(query))
            masks /= masks.max((1, 2), keepdims=True)
            maps.append(np.tensordot(_nearest_distances(term, query, neighbours), masks, 1))
        return np.mean(maps, axis=0)


def _region_terms(kernel: PictureKernel) -> list[Term]:
    """The terms that compare regions, the finest last."""
    terms = [term for term in kernel.terms if term.channel.n_regions]
    return sorted(terms, key=lambda term: term.channel.n_regions or 0)


def _nearest_distances(term: Term, query: Channels, others: Channels) -> np.ndarray:
    """From each part of one picture to the nearest part of any of the others."""
    return term.distances(term.descriptors(query), term.descriptors(others)).min(1)


def outliers(pictures: Any, normal: Any = None, *, preset: str = "auto", backbone: str | None = None) -> Outliers:
    """Score each picture by its distance from the nearest normal pictures, or else from the nearest of the others.

    The score is the mean squared distance in the kernel's space, in units of that between two typical pictures.

    Parameters
    ----------
    pictures : sequence of n paths, arrays or PIL images
        One that cannot be read keeps its place in the result, and is named in its ``errors``.
    normal : sequence of pictures, default=None
        What is usual. Against these, the region with the worst match adds to the score, so that a small defect counts.
    preset : {"auto", "fast", "classic", "deep", "deep-only"}, default="auto"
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
    among_themselves = normal is None
    usual = Similarities(make_kernel(preset, backbone=backbone), pictures if among_themselves else as_list(normal))
    reference = usual.reference
    n_usual = len(reference.indices)
    require(n_usual >= 2 + among_themselves, "there are too few readable pictures to tell what is usual")
    n_neighbours = int(np.clip(n_usual * NEIGHBOUR_SHARE if among_themselves else n_usual, 1, MOST_NEIGHBOURS))
    n_averaged = n_neighbours if among_themselves else NORMAL_NEIGHBOURS
    finest = _region_terms(usual.kernel)[-1]
    between_pictures = max(1 - usual.gram.mean(), NEGLIGIBLE)
    between_regions = finest.typical_distance(reference.channels)

    scores = np.full(len(pictures), np.nan)
    neighbours = np.zeros((len(pictures), n_neighbours), int)
    errors = named_errors(usual.pictures, reference.errors)
    for batch, rows in usual.own_rows() if among_themselves else usual.rows(pictures):
        errors |= named_errors(pictures, batch.errors)
        if among_themselves:
            rows = np.where(batch.indices[:, None] == reference.indices, -np.inf, rows)
        for position, (index, row) in enumerate(zip(batch.indices, rows)):
            nearest = np.argsort(-row, kind="stable")[:n_neighbours]
            neighbours[index] = nearest
            scores[index] = max(1 - row[nearest[:n_averaged]].mean(), 0) / between_pictures
            if not among_themselves:
                worst = _nearest_distances(finest, batch.channels[position], reference.channels[nearest]).max()
                scores[index] += WORST_REGION_WEIGHT * worst / between_regions
    return Outliers(scores=scores, errors=errors, _pictures=pictures, _usual=usual, _neighbours=neighbours)
