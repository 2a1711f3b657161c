"""What an index holds, how pictures get into it, and how they are ranked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from imkern.features.describing import content_digest
from imkern.io.pictures import fetch
from imkern.pipeline.extraction import BATCH, Batch, Errors, gather
from imkern.pipeline.kernel import PictureKernel
from imkern.runtime import InputError, require
from imkern.structures.channels import Channels

# All were set by hand.
SAMPLE = 128  # pictures to which the kernel and the collection's centre are fitted
LEAST_KEPT_SHARE = 0.25  # an update that keeps less than this share of its pictures fits them anew
SHORTLIST, SHORTLIST_PER_HIT = 300, 5
SHORTLIST_GAIN = 4  # under so many shortlists of pictures, one large comparison is quicker than many small ones
PIECE = 4 * BATCH  # indexed pictures that are prepared at a time, which bounds the memory
LEAST_SQUARED_LENGTH = 1e-3  # a picture at the collection's centre has no direction
SAME_PICTURE = 1 - 1e-6


@dataclass(frozen=True)
class IndexedPictures:
    kernel: PictureKernel
    channels: Channels
    digests: list[str]  # of each picture's content
    sample: Channels
    centre: float  # the mean kernel value within the sample
    means: np.ndarray  # each picture's mean kernel value against the sample

    def ranked(self, queries: Channels, k: int) -> Iterator[tuple[Any, list[float]]]:
        """Per query, the positions and scores of the ``k`` best pictures."""
        query_means = _mean_values(self.kernel, self.sample, queries)
        for query_mean, (candidates, values) in zip(query_means, self._candidates(queries, k)):
            # The cosine about the collection's centre: otherwise bland pictures, near to everything, crowd the top.
            means = self.means[candidates]
            cosines = (values - query_mean - means + self.centre) / (self._lengths(means) * self._lengths(query_mean))
            scores = np.where(values > SAME_PICTURE, 1, np.clip(cosines, -1, 1))
            best = np.lexsort((-values, -scores))[:k]
            yield candidates[best], scores[best].tolist()

    def _lengths(self, means: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(1 - 2 * means + self.centre, LEAST_SQUARED_LENGTH))

    def _candidates(self, queries: Channels, k: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Per query, the positions of the pictures that may be hits, and its kernel values against them."""
        n = len(self.channels)
        size = max(SHORTLIST, SHORTLIST_PER_HIT * k)
        if n <= SHORTLIST_GAIN * size:
            for values in _piecewise(self.kernel, queries, self.channels):
                yield np.arange(n), values
            return
        whole_picture = replace(self.kernel, terms=[term for term in self.kernel.terms if not term.has_parts])
        for i, rough in enumerate(_piecewise(whole_picture, queries, self.channels)):
            shortlist = np.sort(np.argpartition(-rough, size)[:size])
            yield shortlist, self.kernel(queries[i], self.channels[shortlist])[0]


class Indexing(NamedTuple):
    indexed: IndexedPictures
    order: np.ndarray  # the index of each indexed picture among those given
    changes: dict[str, int]
    errors: Errors


def index_pictures(
    kernel: PictureKernel, pictures: Sequence[Any], old: IndexedPictures | None, *, skip: bool
) -> Indexing:
    """An index of exactly these pictures. Those that the ``old`` one holds are not described again."""
    require(pictures, "there are no pictures")
    digests = [_digest(picture) for picture in pictures]
    old_digests = old.digests if old else []
    old_positions = {digest: position for position, digest in enumerate(old_digests)}
    kept = [i for i, digest in enumerate(digests) if digest in old_positions]
    positions = [old_positions[digests[i]] for i in kept]

    def kept_batches() -> Iterator[Batch]:
        for start in range(0, len(kept), BATCH):
            piece = slice(start, start + BATCH)
            yield Batch(np.array(kept[piece]), old and old.channels[positions[piece]], {})

    new_batches = kernel.extraction.batches(pictures, indices=np.setdiff1d(range(len(pictures)), kept), hold=True)
    order, channels, errors = gather(pictures, chain(kept_batches(), new_batches), skip=skip)

    if old and _still_fits(old, len(kept), len(order)):
        sample, centre, known_means = old.sample, old.centre, old.means[positions]
    else:
        shuffled = np.random.default_rng(0).permutation(len(order))
        sample = channels[np.sort(shuffled[:SAMPLE])]
        kernel, stack = kernel.fit_terms(sample)
        centre, known_means = float(kernel.blend(stack).mean()), np.zeros(0)
    means = np.concatenate([known_means, _mean_values(kernel, sample, channels[len(known_means) :])])

    indexed = IndexedPictures(kernel, channels, [digests[i] for i in order], sample, centre, means)
    changes = {"added": len(order) - len(kept), "kept": len(kept), "dropped": len(old_digests) - len(set(positions))}
    return Indexing(indexed, order, changes, errors)


def _still_fits(old: IndexedPictures, n_kept: int, n_pictures: int) -> bool:
    """The fitted steps stay as they are, unless they came from too few pictures or few of those remain."""
    enough_remain = n_kept >= max(min(SAMPLE, n_pictures), LEAST_KEPT_SHARE * n_pictures)
    return len(old.sample) >= SAMPLE and enough_remain


def _piecewise(kernel: PictureKernel, few: Channels, many: Channels) -> np.ndarray:
    pieces = [kernel(few, many[start : start + PIECE]) for start in range(0, len(many), PIECE)]
    return np.hstack([np.zeros((len(few), 0)), *pieces])


def _mean_values(kernel: PictureKernel, sample: Channels, channels: Channels) -> np.ndarray:
    return _piecewise(kernel, sample, channels).mean(0)


def _digest(picture: Any) -> str:
    with suppress(InputError):  # the cause is named when the picture is described
        return content_digest(fetch(picture))
    return ""
