"""Which pictures of a pool to label next."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from imkern.collection.copies import thumbnails_match
from imkern.features.fingerprints import digests_of
from imkern.learn.active import doubts_of, most_informative
from imkern.models.training import TrainedModel
from imkern.pipeline.channels import THUMBNAILS
from imkern.pipeline.extraction import Batch, Errors
from imkern.structures.channels import Channels, concatenate

N_CANDIDATES = 600  # the least certain pictures, among which the choice is made; their matrix takes a few seconds


class _Candidates(NamedTuple):
    indices: np.ndarray
    doubts: np.ndarray
    similarities: np.ndarray  # to the labelled reference pictures
    channels: Channels

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.indices[index], self.doubts[index], self.similarities[index], self.channels[index])

    def joined(self, more: Self) -> Self:
        return type(self)(
            np.concatenate([self.indices, more.indices]),
            np.concatenate([self.doubts, more.doubts]),
            np.concatenate([self.similarities, more.similarities]),
            concatenate([self.channels, more.channels]),
        )


def suggest(model: TrainedModel, batches: Iterable[Batch], n: int) -> tuple[np.ndarray, Errors]:
    """The indices of the chosen pictures, and the pictures that could not be read."""
    errors: Errors = {}
    candidates = None
    for batch in batches:
        errors |= batch.errors
        if batch.channels is None or not len((new := _unlabelled(model, batch)).indices):
            continue
        candidates = candidates.joined(new) if candidates else new
        most_doubtful = np.argsort(-candidates.doubts, kind="stable")[: max(N_CANDIDATES, n)]
        candidates = candidates.take(most_doubtful)
    if candidates is None:
        return np.zeros(0, int), errors

    among_candidates = model.kernel(candidates.channels)
    among_labelled = model.kernel(model.reference[model.labelled])
    gram = np.block([[among_candidates, candidates.similarities], [candidates.similarities.T, among_labelled]])
    return candidates.indices[most_informative(gram, candidates.doubts, n)], errors


def _unlabelled(model: TrainedModel, batch: Batch) -> _Candidates:
    found = model.compare(batch.channels)
    doubts = doubts_of(model.decision.probabilities(found.scores), found.is_novel)
    thumbnails, nearest = THUMBNAILS.of(batch.channels), model.labelled[found.similarities.argmax(1)]
    is_copy = np.array([thumbnails_match(own, model.thumbnail(j)) for own, j in zip(thumbnails, nearest)])
    has_label = is_copy | np.isin(digests_of(thumbnails), model.labelled_digests)
    return _Candidates(batch.indices, doubts, found.similarities, batch.channels).take(np.flatnonzero(~has_label))
