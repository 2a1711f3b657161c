"""The parts of an evaluation's summary that go beyond its figures: the classes, and the kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imkern.evaluation.metrics import Trials, recalls
from imkern.evaluation.mistakes import Mistake
from imkern.evaluation.splits import Split
from imkern.runtime import warn

SUSPECT_CONFIDENCE = 0.75  # a label is suspect if models that never saw the picture are this sure of another; by hand


def about_classes(
    classes: list[Any], trials: Trials, predicted: np.ndarray, worst: Sequence[Mistake]
) -> dict[str, Any]:
    recall = {classes[code]: value for code, value in recalls(trials.truth, predicted).items()}
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (trials.truth, predicted), 1)
    times_wrong = np.bincount(trials.pictures, predicted != trials.truth)
    is_mostly_wrong = 2 * times_wrong > np.bincount(trials.pictures)
    suspects = [
        {"path": mistake.name, "label": mistake.label, "predicted": mistake.predicted, "confidence": mistake.severity}
        for mistake in worst
        if mistake.severity >= SUSPECT_CONFIDENCE and is_mostly_wrong[mistake.picture]
    ]
    return {
        "classes": classes,
        "recall": recall,
        "recall_intervals": {classes[code]: _recall_interval(trials, predicted, code) for code in set(trials.truth)},
        "false_alarms": _false_alarms(classes, confusion),
        "confusion": confusion.tolist(),
        "suspect_labels": suspects,
    }


def _recall_interval(trials: Trials, predicted: np.ndarray, code: int) -> tuple[float, float]:
    own = trials.truth == code
    return trials.take(own).interval(predicted[own] == code)


def _false_alarms(classes: list[Any], confusion: np.ndarray) -> dict[Any, float]:
    """Per class, the share of the other classes' pictures that were taken for it."""
    taken_for = confusion.sum(0) - np.diag(confusion)
    n_others = confusion.sum() - confusion.sum(1)
    return {label: float(wrong / n) for label, wrong, n in zip(classes, taken_for, n_others) if n}


def about_review(trials: Trials, predicted: np.ndarray, needs_review: np.ndarray) -> dict[str, float | None]:
    """The share that is marked, how many of the mistakes that holds, and the error among the rest."""
    is_wrong = predicted != trials.truth
    shares = {
        "marked": needs_review,
        "mistakes_marked": needs_review[is_wrong],
        "error_of_rest": is_wrong[~needs_review],
    }
    return {name: float(hits.mean()) if len(hits) else None for name, hits in shares.items()}


def warn_of_untested_classes(summary: dict[str, Any], cause: str) -> None:
    if untested := [str(label) for label in summary.get("classes", ()) if label not in summary["recall"]]:
        warn(f"not tested, {cause}: {', '.join(untested)}")


def warn_of_short_classes(classes: list[Any], codes: np.ndarray, splits: Sequence[Split], shots: int) -> None:
    fewest = np.min([np.bincount(codes[split.train], minlength=len(classes)) for split in splits], axis=0)
    if short := [str(label) for label, count in zip(classes, fewest) if count < shots]:
        warn(f"trained on fewer than {shots} pictures, to leave some for the test: {', '.join(short)}")


def about_kernels(models: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """Per kernel: its mean weight over the splits, and its worst diagnosis. Nothing for another estimator."""
    weights: dict[str, list[float]] = {}
    diagnoses: dict[str, list[dict[str, Any]]] = {}
    for model in models:
        for name, diagnosis in getattr(model, "diagnosis_", {}).items():
            weights.setdefault(name, []).append(model.kernel_weights_[name])
            diagnoses.setdefault(name, []).append(diagnosis)
    return {
        name: {"weight": sum(weights[name]) / len(models)} | max(found, key=lambda one: one["negative_mass"])
        for name, found in diagnoses.items()
    }
