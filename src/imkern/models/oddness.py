"""Outliers: how far a picture, and each of its regions, is from the pictures most like it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imkern.io.pictures import as_list
from imkern.kernels import local
from imkern.models.explanation import footprints
from imkern.models.space import Space, named_errors
from imkern.models.terms import Term
from imkern.runtime import require
from imkern.structures.channels import Channels

NORMAL_NEIGHBOURS, MOST_NEIGHBOURS = 3, 20
WORST_REGION_WEIGHT = 0.5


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
        for term in _on_regions(self._space):
            masks = footprints(query.at(term.channel))
            maps.append(np.tensordot(_gaps(term, query, others), masks / masks.max((1, 2), keepdims=True), 1))
        return np.mean(maps, axis=0)


def _on_regions(space: Space) -> list[Term]:
    """The terms that compare regions, the finest last. Such a channel is named by its number of regions."""
    terms = [term for term in space.terms if term.has_parts and "/" in term.channel]
    return sorted(terms, key=lambda term: int(term.channel.partition("/")[2]))


def _gaps(term: Term, query: Channels, others: Channels) -> np.ndarray:
    """From each part of one picture to the nearest part of any of the others."""
    sides = [local.lay_out(rows, np.array([len(rows)]), term.metric) for rows in map(term.values, (query, others))]
    return local.dissimilarity_matrix(sides[0], 0, sides[1], 0).min(1)


def outliers(pictures: Any, normal: Any = None, *, preset: str = "auto", backbone: str | None = None) -> Outliers:
    """Score each picture by its distance from the nearest ``normal`` pictures, or else from the nearest of the others.

    The score is the mean squared distance in the kernel's space, in units of the distance between two typical pictures.
    Against ``normal`` pictures, the region with the worst match adds to it, so that a small defect counts.
    """
    pictures = as_list(pictures)
    space = Space(pictures if normal is None else normal, preset, backbone)
    n = len(space.reference)
    require(n >= (3 if normal is None else 2), "there are too few readable pictures to tell what is usual")
    # Among the pictures themselves, enough neighbours that a few odd ones cannot vouch for each other.
    count = int(np.clip(n // 4 if normal is None else n, 1, MOST_NEIGHBOURS))
    scores, neighbours = np.full(len(pictures), np.nan), np.zeros((len(pictures), count), int)
    errors, finest = named_errors(space.pictures, space.errors), _on_regions(space)[-1]
    between_pictures, between_regions = max(1 - space.gram.mean(), 1e-6), finest.typical_distance(space.reference)
    for batch, rows in space.rows(None if normal is None else pictures):
        errors |= named_errors(pictures, batch.errors)
        if batch.channels is None:
            continue
        if normal is None:
            rows = np.where(batch.indices[:, None] == space.indices, -np.inf, rows)
        neighbours[batch.indices] = nearest = np.argsort(-rows, axis=1, kind="stable")[:, :count]
        resemblance = np.take_along_axis(rows, nearest if normal is None else nearest[:, :NORMAL_NEIGHBOURS], 1)
        scores[batch.indices] = np.maximum(1 - resemblance.mean(1), 0) / between_pictures
        if normal is not None:
            worst = [_gaps(finest, batch.channels[i], space.reference[near]).max() for i, near in enumerate(nearest)]
            scores[batch.indices] += WORST_REGION_WEIGHT * np.array(worst) / between_regions
    return Outliers(scores=scores, errors=errors, _pictures=pictures, _space=space, _neighbours=neighbours)
