"""The held-out pictures that a model got wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imkern.evaluation.survey import Sample
from imkern.evaluation.trial import Outcome
from imkern.io.pictures import name_of
from imkern.models.explanation import Explanation
from imkern.runtime import InputError


@dataclass(frozen=True)
class Mistake:
    picture: int  # its position in the whole sample
    label: Any
    predicted: Any
    severity: float  # the size of the error, or the confidence in the wrong class; 0 if the model gives none
    sample: Sample = field(repr=False)
    train: np.ndarray = field(repr=False)  # the positions that the model was fitted on
    model: Any = field(repr=False)

    @property
    def name(self) -> str:
        return self.sample.names[self.picture]

    @property
    def thumbnail(self) -> bytes:
        return self.sample.thumbnails[self.picture]

    def explain(self) -> Explanation | None:
        """None if the model cannot explain, or the picture's file is gone."""
        if not hasattr(self.model, "explain"):
            return None
        cells = {name: cells[self.picture] for name, cells in self.sample.columns.items()}
        try:
            why = self.model.explain(self.sample.pictures[self.picture], columns=cells)
        except InputError:
            return None
        # The model knows an array by its position in the training part.
        names = {name_of(self.sample.pictures[i], k): self.sample.names[i] for k, i in enumerate(self.train)}
        witnesses = [replace(witness, name=names.get(witness.name, witness.name)) for witness in why.witnesses]
        return replace(why, witnesses=witnesses)


def find_mistakes(
    sample: Sample, train: np.ndarray, test: np.ndarray, outcome: Outcome, classes: list[Any]
) -> Iterator[Mistake]:
    """With numbers, every prediction is a larger or smaller mistake."""
    codes = sample.codes
    for i, predicted, confidence in zip(test.tolist(), outcome.predicted.tolist(), np.nan_to_num(outcome.confidences)):
        if not classes:
            number = float(sample.values[i, 0])
            yield Mistake(i, number, predicted, abs(predicted - number), sample, train, outcome.model)
        elif predicted != codes[i]:
            yield Mistake(i, classes[codes[i]], classes[predicted], float(confidence), sample, train, outcome.model)


def worst_mistake_per_picture(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """The worst first."""
    worst: dict[int, Mistake] = {}
    for mistake in sorted(mistakes, key=lambda mistake: -mistake.severity):
        worst.setdefault(mistake.picture, mistake)
    return list(worst.values())
