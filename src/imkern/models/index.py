"""Search by picture: a shortlist from whole-picture vectors, ranked by the full kernel."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from imkern.features.base import content_digest
from imkern.io.pictures import as_list, fetch, name_of, white_levels
from imkern.models.presets import MORE_FOR_SEARCH, make_recipe
from imkern.models.reading import BATCH, Batch, Reader, gather
from imkern.models.space import named_errors
from imkern.models.storage import Stored, check_comparison
from imkern.models.terms import Term, blend, fit_terms, stack
from imkern.runtime import InputError, require
from imkern.runtime.errors import require_choice, require_count
from imkern.structures.channels import Channels

SAMPLE = 128  # pictures to which the kernels' widths and centre are fitted
SHORTLIST = 300


@dataclass(frozen=True, kw_only=True)
class Hits:
    """The pictures most like one query, best first. A score is 1 for the same picture, and about 0 for any other."""

    query: str
    paths: list[str]
    scores: list[float]
    error: str | None = None


class ImageIndex(Stored):
    """Finds the indexed pictures that are most like a query. Settings as for :class:`ImageClassifier`.

    Attributes
    ----------
    paths_, preset_ : the indexed pictures, and the preset that was used.
    changes_, skipped_ : what the last ``fit`` or ``update`` added, kept and dropped, and could not read. Not saved.
    """

    _state = ("preset_", "paths_", "_digests", "_reader", "_terms", "_sample", "_centre", "_pictures", "_means")
    _terms: list[Term]
    _pictures: Channels
    _sample: Channels
    _means: np.ndarray

    def __init__(self, preset: str = "auto", *, backbone: str | None = None, unreadable: str = "raise") -> None:
        self.preset = preset
        self.backbone = backbone
        self.unreadable = unreadable

    def fit(self, pictures: Any, y: Any = None) -> Self:
        pictures, recipe = as_list(pictures), make_recipe(self.preset, None, self.backbone)
        self.preset_, self._terms = recipe.name, recipe.terms + MORE_FOR_SEARCH.get(recipe.name, [])
        self._reader, self._digests = Reader(recipe.extractors, white_levels(pictures)), list[str]()
        return self._take_in(pictures)

    def update(self, pictures: Any) -> Self:
        """Make the index hold exactly these pictures. Only those whose content is new are described."""
        check_is_fitted(self)
        return self._take_in(as_list(pictures))

    def search(self, pictures: Any, k: int = 10) -> Iterator[Hits]:
        """Yield the ``k`` best :class:`Hits` for each picture, readable or not."""
        check_is_fitted(self)
        require_count("k", k)
        pictures = as_list(pictures)
        for batch in self._reader.batches(pictures):
            found = {
                i: Hits(query=name_of(pictures[i], i), paths=[], scores=[], error=e) for i, e in batch.errors.items()
            }
            if batch.channels is not None:
                for i, (best, scores) in zip(batch.indices.tolist(), self._ranked(batch.channels, k)):
                    found[i] = Hits(query=name_of(pictures[i], i), paths=[self.paths_[j] for j in best], scores=scores)
            yield from (found[i] for i in sorted(found))

    def _take_in(self, pictures: list[Any]) -> Self:
        require_choice("unreadable", self.unreadable, ("raise", "skip"))
        require(pictures, "there are no pictures")
        digests, known = list(map(_digest, pictures)), {digest: row for row, digest in enumerate(self._digests)}
        kept = [i for i, digest in enumerate(digests) if digest in known]
        rows = [known[digests[i]] for i in kept]
        pieces = (slice(start, start + BATCH) for start in range(0, len(kept), BATCH))
        old = (Batch(np.array(kept[piece]), self._pictures[rows[piece]], {}) for piece in pieces)
        new = self._reader.batches(pictures, None, np.setdiff1d(np.arange(len(pictures)), kept), hold=True)
        order, everything, errors = gather(pictures, chain(old, new), skip=self.unreadable == "skip")
        # The fitted steps stay as they are, unless they came from too few pictures or few of those remain.
        if len(kept) < min(SAMPLE, len(order)) or len(self._sample) < SAMPLE or 4 * len(kept) < len(order):
            self._sample = everything[np.sort(np.random.default_rng(0).permutation(len(order))[:SAMPLE])]
            self._terms, grams = fit_terms(self._terms, self._sample)
            self._centre, means = float(blend(self._terms, grams).mean()), np.zeros(0)
        else:
            means = self._means[rows]
        self._means = np.concatenate([means, self._mean_resemblance(everything[len(means) :])])
        self.changes_ = {
            "added": len(order) - len(kept),
            "kept": len(kept),
            "dropped": len(self._digests) - len(set(rows)),
        }
        self._pictures, self._digests = everything, [digests[i] for i in order]
        self.paths_, self.skipped_ = [name_of(pictures[i], i) for i in order], named_errors(pictures, errors)
        return self

    def _against(self, terms: list[Term], channels: Channels, others: Channels) -> np.ndarray:
        pieces = (others[start : start + 4 * BATCH] for start in range(0, len(others), 4 * BATCH))
        return np.hstack([np.zeros((len(channels), 0)), *(blend(terms, stack(terms, channels, p)) for p in pieces)])

    def _mean_resemblance(self, channels: Channels) -> np.ndarray:
        return self._against(self._terms, self._sample, channels).mean(0)

    def _ranked(self, queries: Channels, k: int) -> Iterator[tuple[np.ndarray, list[float]]]:
        size, n = max(SHORTLIST, 5 * k), len(self._pictures)
        if n <= 4 * size:  # one large comparison is then quicker than many small ones
            rows = [(np.arange(n), row) for row in self._against(self._terms, queries, self._pictures)]
        else:
            cheap = self._against([term for term in self._terms if not term.has_parts], queries, self._pictures)
            lists = np.sort(np.argpartition(-cheap, size)[:, :size])
            rows = [(js, self._against(self._terms, queries[i], self._pictures[js])[0]) for i, js in enumerate(lists)]
        for mean, (candidates, row) in zip(self._mean_resemblance(queries), rows):
            # The cosine about the collection's centre: otherwise bland pictures, near to everything, crowd the top.
            means, centre = self._means[candidates], self._centre
            lengths = np.sqrt(np.maximum(1 - 2 * means + centre, 1e-3) * max(1 - 2 * mean + centre, 1e-3))
            scores = np.where(row > 1 - 1e-6, 1, np.clip((row - mean - means + centre) / lengths, -1, 1))
            best = np.lexsort((-row, -scores))[:k]
            yield candidates[best], scores[best].tolist()

    def _check_state(self) -> None:
        for channels in (self._sample, self._pictures):
            check_comparison(self._reader, self._terms, channels)
        fits = self._means.shape == (len(self._pictures),) == (len(self.paths_),) == (len(self._digests),)
        require(fits and self._means.dtype.kind == "f" and abs(self._centre) <= 2, "its arrays do not fit together")


def _digest(picture: Any) -> str:
    with suppress(InputError):  # the cause is named when the picture is described
        return content_digest(fetch(picture))
    return ""
