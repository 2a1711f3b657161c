"""Scratches, holes and stains: patches that have no good twin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from imkern.learn.one_class import Usual, direction_towards
from imkern.learn.pool import unit_rows

# `benchmarks/inspection.py choose` tries others, leaving each set out.
N_WORST = 3  # patches whose mean is a picture's score; few, so that a small fault is not diluted
BOLDNESS = 2.0  # the power of a rule's merit to which its weight is proportional, given enough pictures
ENOUGH_PICTURES = 16
N_FAULTY_PATCHES = 5  # of each known defect that are taken to be the fault
NO_MERIT = 1e-3


def worst(oddness: np.ndarray, n: int | None = None) -> np.ndarray:
    """The mean of the highest values along the last axis."""
    return np.sort(oddness, axis=-1)[..., -(n or N_WORST) :].mean(-1)


@dataclass(frozen=True)
class Surface:
    """The rules: in each layer the distance to the nearest good patch, and from the Gaussian of all good patches."""

    layers: list[Usual]
    towards_defects: np.ndarray | None = None

    @classmethod
    def of(cls, good: np.ndarray) -> Self:
        """From ``(layers, patches, d)``."""
        return cls([Usual.of(layer) for layer in good])

    def knowing(self, good: np.ndarray, defects: Sequence[np.ndarray]) -> Self:
        """With the direction in which the oddest patches of these defects differ from good ones."""
        if not defects:
            return self
        faults = []
        for patches in defects:
            distances = self.measure(patches)[:-1]
            oddness = (distances / np.maximum(np.median(distances, axis=1, keepdims=True), 1e-6)).mean(0)
            faults.append(patches[:, np.argsort(oddness)[-N_FAULTY_PATCHES:]])
        odd, usual = (self._whitened(self._coordinates(patches)) for patches in (np.hstack(faults), good))
        return replace(self, towards_defects=direction_towards(odd, usual))

    def measure(self, patches: np.ndarray) -> np.ndarray:
        """``(rules + 1, patches)``: each rule's distances, and last the likeness to the known defects."""
        coordinates = self._coordinates(patches)
        rows = [usual.nearest(own) for usual, own in zip(self.layers, coordinates)]
        # Not in a backbone's last layer, whose tokens form clusters.
        rows += [usual.mahalanobis(own) for usual, own in zip(self.layers[:2], coordinates)]
        likeness = np.zeros(patches.shape[1], np.float32)
        if self.towards_defects is not None:
            likeness = np.maximum(self._whitened(coordinates) @ self.towards_defects, 0)
        return np.array([*rows, likeness])

    def _coordinates(self, patches: np.ndarray) -> list[np.ndarray]:
        return [usual.coordinates(layer) for usual, layer in zip(self.layers, patches)]

    def _whitened(self, coordinates: list[np.ndarray]) -> np.ndarray:
        """Of the last two layers, which tell most of what a fault is."""
        return unit_rows(np.hstack([own / usual.deviations for usual, own in zip(self.layers, coordinates)][-2:]))


@dataclass(frozen=True)
class Blend:
    """The rules as one oddness: 0 for a typical good patch, and 1 for the worst place of a typical good picture."""

    levels: np.ndarray  # (rules,): a typical good patch's distance
    spans: np.ndarray  # from there to a typical worst place
    weights: np.ndarray

    @classmethod
    def of(cls, good: Sequence[np.ndarray], spoiled: Sequence[np.ndarray], defects: Sequence[np.ndarray]) -> Self:
        """From the measures of left-out good pictures, of the first of those with a made-up fault, and of defects.

        A rule's merit is how far the faults raise its score.
        """
        levels = np.median([np.median(one[:-1], axis=1) for one in good], axis=0)
        good_scores, spoiled_scores, defect_scores = (
            np.reshape([worst(one[:-1]) for one in some], (-1, len(levels))) for some in (good, spoiled, defects)
        )
        typical = np.median(good_scores, axis=0)
        spans = np.maximum(typical - levels, 0.05 * typical + 1e-4)  # good pictures may be blank
        rises = [spoiled_scores - good_scores[: len(spoiled)], defect_scores - typical]
        merits = np.mean([np.clip(rise / spans, 0, 1).mean(0) for rise in rises if len(rise)], axis=0) + NO_MERIT
        weights = merits ** (BOLDNESS * min(1, len(spoiled) / ENOUGH_PICTURES))
        return cls(levels, spans, weights / weights.sum())

    def __call__(self, measures: np.ndarray) -> np.ndarray:
        """The likeness to known defects only adds, so a new kind of fault scores no lower for it."""
        return self.weights @ ((measures[:-1] - self.levels[:, None]) / self.spans[:, None]) + measures[-1]
