"""Unlabelled pictures under a preset's kernel, compared all with all or with landmarks."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from imkern.learn.targets import Targets
from imkern.mercer.diagnosis import TOLERANCE, centred
from imkern.pipeline.channels import fingerprints_of
from imkern.pipeline.extraction import Batch, Errors
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.landmarks import choose_reference
from imkern.structures.channels import Channels

NOISE_SHARE = 0.1  # an eigenvalue under this share of the most negative one is mostly its noise; set by hand


class PrincipalComponents(NamedTuple):
    indices: np.ndarray  # of the readable pictures, in order
    points: np.ndarray  # (readable, dimensions), the leading axis first
    thumbnails: list[bytes]
    errors: Errors


def _compared(kernel: PictureKernel, reference: Channels, channels: Channels) -> tuple[Channels, np.ndarray]:
    return fingerprints_of(channels), kernel(channels, reference)


class Similarities:
    """Fits the kernel to the pictures on construction. An unreadable picture is left out."""

    def __init__(self, kernel: PictureKernel, pictures: Sequence[Any]) -> None:
        self.pictures = pictures
        one_class = Targets.of(np.ones((len(pictures), 1)), np.arange(len(pictures)))
        self._chosen = choose_reference(one_class, None, len(kernel.terms))
        self.kernel, indices, channels, stack, errors = kernel.fit_reference(pictures, chosen=self._chosen, skip=True)
        self.reference = Batch(indices, channels, errors)
        self.gram = self.kernel.blend(stack)

    def own_rows(self) -> Iterator[tuple[Batch, np.ndarray]]:
        """Batches of the pictures' fingerprints, with their kernel values against the reference pictures."""
        yield self.reference._replace(channels=fingerprints_of(self.reference.channels)), self.gram
        yield from self.rows(self.pictures, np.setdiff1d(np.arange(len(self.pictures)), self._chosen))

    def rows(self, pictures: Sequence[Any], indices: Any = None) -> Iterator[tuple[Batch, np.ndarray]]:
        """The same for any pictures."""
        compare = partial(_compared, self.kernel, self.reference.channels)
        for batch in self.kernel.extraction.batches(pictures, indices=indices, then=compare):
            fingerprints, rows = batch.channels or (None, self.gram[:0])
            yield batch._replace(channels=fingerprints), rows

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Kernel PCA of rows of kernel values, with at least two dimensions and the leading axis first."""
        return (rows - self.gram.mean(0)) @ self._principal_axes

    def principal_components(self, *, with_thumbnails: bool = False) -> PrincipalComponents:
        indices, points = [], []
        thumbnails: list[bytes] = []
        errors: Errors = {}
        for batch, rows in self.own_rows():
            errors |= batch.errors
            if batch.channels is not None:
                indices += batch.indices.tolist()
                points.append(self.coordinates(rows))
                thumbnails += batch.channels.at("thumbnail") if with_thumbnails else [b""] * len(rows)
        order = np.argsort(indices)
        return PrincipalComponents(np.sort(indices), np.vstack(points)[order], [thumbnails[i] for i in order], errors)

    @cached_property
    def _principal_axes(self) -> np.ndarray:
        eigenvalues, eigenvectors = np.linalg.eigh(centred(self.gram))
        noise = max(TOLERANCE * len(eigenvalues), -eigenvalues[0] * NOISE_SHARE)
        kept = np.flatnonzero(eigenvalues > noise)[::-1]
        axes = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
        # An eigenvector's sign is arbitrary. Fixing it by the skew keeps a map the same on every machine.
        axes *= np.sign((axes**3).sum(0) + 1e-12)
        return np.hstack([axes, np.zeros((len(axes), 2))])
