"""A model's predictions on the test parts of some splits, and the figures that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from imkern.evaluation import details, metrics
from imkern.evaluation.mistakes import Mistake, find_mistakes, worst_mistake_per_picture
from imkern.evaluation.splits import Split
from imkern.evaluation.survey import Sample
from imkern.evaluation.trial import Outcome


class Findings(NamedTuple):
    summary: dict[str, Any]
    groups: np.ndarray
    mistakes: list[Any]  # the worst first, each picture once


@dataclass(frozen=True)
class Results:
    sample: Sample
    classes: list[Any]  # none for numbers
    splits: list[Split]
    repeats: list[int]  # to which each split belongs
    outcomes: list[Outcome]

    @cached_property
    def trials(self) -> metrics.Trials:
        tested = np.concatenate([split.test for split in self.splits])
        truth = self.sample.codes if self.classes else self.sample.values[:, 0]
        repeats = np.repeat(self.repeats, [len(split.test) for split in self.splits])
        return metrics.Trials(truth[tested], tested, self.sample.groups[tested], repeats)

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.concatenate([outcome.predicted for outcome in self.outcomes])

    @cached_property
    def mistakes(self) -> list[Mistake]:
        return worst_mistake_per_picture(
            mistake
            for split, outcome in zip(self.splits, self.outcomes)
            for mistake in find_mistakes(self.sample, split.train, split.test, outcome, self.classes)
        )

    def first(self, n: int) -> Self:
        """Of the first ``n`` splits."""
        return replace(self, splits=self.splits[:n], repeats=self.repeats[:n], outcomes=self.outcomes[:n])

    def own_figures(self, among: Any = slice(None)) -> dict[str, Any]:
        """``among`` picks from the trials."""
        return metrics.own_figures(self.trials.take(among), self.predicted[among], bool(self.classes))

    def beside(self, other: np.ndarray) -> dict[str, Any]:
        return metrics.beside(self.trials, self.predicted, other, bool(self.classes))

    def figures(self, baselines: dict[str, np.ndarray]) -> dict[str, Any]:
        figures = metrics.figures(self.trials, self.predicted, baselines, bool(self.classes))
        if self.classes:
            figures |= details.about_classes(self.classes, self.trials, self.predicted, self.mistakes)
        if marks := [outcome.needs_review for outcome in self.outcomes if outcome.needs_review is not None]:
            figures["review"] = details.about_review(self.trials, self.predicted, np.concatenate(marks))
        return figures | {"kernels": details.about_kernels([outcome.model for outcome in self.outcomes])}
