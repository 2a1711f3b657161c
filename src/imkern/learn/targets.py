"""What the least-squares learner is asked to fit, and how much each item counts."""

from typing import Any, NamedTuple, Self

import numpy as np

from imkern.structures.labels import as_weights, groups_per_class

LEAST_WEIGHT = 1e-9  # stands for zero, whose inverse the learner would need


class Targets(NamedTuple):
    values: np.ndarray  # (n, outputs): one-hot classes, or one number; zeros where unlabelled
    groups: np.ndarray  # (n,) whole numbers; a group is left out together
    labelled: np.ndarray  # (n,) whether the user gave the label
    weights: np.ndarray  # (n,) how much the user lets each count; the mean is about 1

    @classmethod
    def of(cls, values: np.ndarray, groups: np.ndarray, n_unlabelled: int = 0, weights: Any = None) -> Self:
        """The labelled items, followed by unlabelled ones that are each a group of their own."""
        return cls(
            np.vstack([values, np.zeros((n_unlabelled, values.shape[1]))]),
            np.concatenate([groups, -1 - np.arange(n_unlabelled)]),
            np.arange(len(values) + n_unlabelled) < len(values),
            np.concatenate([as_weights(weights, len(values)), np.ones(n_unlabelled)]),
        )

    def take(self, index: np.ndarray) -> Self:
        return type(self)(*(field[index] for field in self))

    @property
    def are_classes(self) -> bool:
        return self.values.shape[1] > 1

    @property
    def codes(self) -> np.ndarray:
        """Each item's class index. Numbers count as one class."""
        return self.values.argmax(1)

    def location_and_scale(self) -> tuple[float, float]:
        """The mean and deviation of numbers. Classes need no scaling."""
        if self.are_classes:
            return 0.0, 1.0
        return float(self.values.mean()), float(self.values.std()) or 1.0

    def standardised(self) -> Self:
        location, scale = self.location_and_scale()
        return self._replace(values=(self.values - location) / scale)

    def sample_weights(self) -> np.ndarray:
        """Weights of mean 1 under which a small class is not drowned by a large one.

        They fall with the root of the class's size: halfway between counting items and counting classes.
        """
        weights = np.maximum(self.weights, LEAST_WEIGHT)
        if self.are_classes:
            class_sizes = np.maximum((self.weights > 0) @ self.values, 1)
            weights = weights * (self.values @ class_sizes**-0.5)
        return weights / weights.mean()

    def evidence(self) -> np.ndarray:
        """How much each left-out item tells: a group counts once, and the only group of a class not at all."""
        _, group_index, group_sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        has_other_groups = groups_per_class(self.codes, self.groups)[self.codes] > 1
        return self.labelled * has_other_groups * np.minimum(self.weights, 1) / group_sizes[group_index]

    def spread_sample(self, size: int) -> np.ndarray:
        """Sorted indices, with as many from each class as can be, and the labelled before the unlabelled."""
        n = len(self.values)
        shuffled = np.random.default_rng(0).permutation(n)
        codes = np.where(self.labelled, self.codes, -1)[shuffled]
        turns = np.empty(n)
        for code in np.unique(codes):
            members = codes == code
            first_turn = n if code < 0 else 0
            turns[members] = first_turn + np.arange(members.sum())
        return np.sort(shuffled[np.argsort(turns, kind="stable")[:size]])
