"""Unlabelled pictures in a preset's kernel space, compared all with all or with landmarks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from imkern.io.pictures import as_list, name_of, white_levels
from imkern.learn.ridge import Targets
from imkern.mercer.diagnosis import TOLERANCE, centred
from imkern.models.machine import choose_reference
from imkern.models.presets import make_recipe
from imkern.models.reading import Batch, Reader
from imkern.models.terms import blend, fit_terms, stack


class Space:
    """Fitted on construction. An unreadable picture is left out, and its cause kept in ``errors``."""

    def __init__(self, pictures: Any, preset: str, backbone: str | None) -> None:
        self.pictures, recipe = as_list(pictures), make_recipe(preset, None, backbone)
        n = len(self.pictures)
        self._chosen = choose_reference(
            Targets(np.ones((n, 1)), np.arange(n), np.ones(n, bool)), None, len(recipe.terms)
        )
        self.reader = Reader(recipe.extractors, white_levels(self.pictures))
        self.indices, self.reference, self.errors = self.reader.whole(self.pictures, None, self._chosen, skip=True)
        self.terms, grams = fit_terms(recipe.terms, self.reference)
        self.gram = blend(self.terms, grams)

    def rows(self, others: list[Any] | None = None) -> Iterator[tuple[Batch, np.ndarray]]:
        """Batches of the readable pictures, or of ``others``, with their values against the reference pictures."""
        if others is None:
            yield Batch(self.indices, self.reference, self.errors), self.gram
        rest = np.setdiff1d(np.arange(len(self.pictures)), self._chosen) if others is None else None
        for batch in self.reader.batches(self.pictures if others is None else others, None, rest):
            if batch.channels is None:
                yield batch, self.gram[:0]
            else:
                yield batch, blend(self.terms, stack(self.terms, batch.channels, self.reference))

    def coordinates(self) -> tuple[np.ndarray, np.ndarray, list[bytes], dict[str, str]]:
        """Kernel PCA, leading axis first: the readable pictures' indices, points and thumbnails, and the errors."""
        values, vectors = np.linalg.eigh(centred(self.gram))
        # Eigenvalues no larger than the negative ones are mostly their noise.
        kept = np.flatnonzero(values > max(TOLERANCE * len(values), -values[0] / 10))[::-1]
        axes = vectors[:, kept] / np.sqrt(values[kept])
        axes = np.hstack([axes * np.sign((axes**3).sum(0) + 1e-12), np.zeros((len(axes), 2))])  # at least two
        indices, points, thumbnails, errors = [], [], list[bytes](), dict[str, str]()
        for batch, rows in self.rows():
            errors |= named_errors(self.pictures, batch.errors)
            indices.append(batch.indices)
            points.append((rows - self.gram.mean(0)) @ axes)
            thumbnails += batch.channels.at("likeness/thumbnail") if len(rows) else []
        order = np.argsort(np.concatenate(indices))
        return np.concatenate(indices)[order], np.vstack(points)[order], [thumbnails[i] for i in order], errors


def named_errors(pictures: list[Any], errors: dict[int, str]) -> dict[str, str]:
    return {name_of(pictures[index], index): cause for index, cause in errors.items()}
