"""Fitting any scikit-learn estimator on one split and testing it, through its public methods."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from imkern.collection.conflicts import ConflictWarning
from imkern.evaluation.survey import Sample
from imkern.runtime import require
from imkern.structures.labels import empty_cells


class Outcome(NamedTuple):
    model: Any  # fitted
    predicted: np.ndarray  # class indices, or numbers
    confidences: np.ndarray  # of the predicted classes; NaN where the model gives none
    needs_review: np.ndarray | None  # None if the model marks none


def fit_and_test(model: Any, train: Sample, test: Sample, classes: list[Any], prepare: Any = None) -> Outcome:
    """``prepare`` is called with the clone, before it is fitted."""
    # A column that is empty in the training part has nothing to teach.
    columns = {name: cells for name, cells in train.columns.items() if not empty_cells(cells).all()}
    extras: dict[str, Any] = {"columns": columns} if columns else {}
    if has_fit_parameter(model, "groups"):
        extras["groups"] = train.groups
    fitted = clone(model)
    if prepare:
        prepare(fitted)
    with warnings.catch_warnings(action="ignore", category=ConflictWarning):  # the survey has named them all
        fitted.fit(train.pictures, train.labels if classes else train.values[:, 0], **extras)
    return predict(fitted, test if columns else test.without_columns(), classes)


def predict(fitted: Any, test: Sample, classes: list[Any]) -> Outcome:
    extras = {"columns": test.columns} if test.columns else {}
    confidences = np.full(len(test.pictures), np.nan)
    needs_review = None
    if hasattr(fitted, "review") and is_classifier(fitted):  # labels and confidences in one pass
        said = list(fitted.review(test.pictures, **extras))
        for name, prediction in zip(test.names, said):
            require(not prediction.error, f"{name}: {prediction.error}")
        predicted = np.array([prediction.label for prediction in said], object)
        confidences[:] = [prediction.confidence for prediction in said]
        needs_review = np.array([prediction.needs_review for prediction in said])
    else:
        predicted = np.asarray(fitted.predict(test.pictures, **extras))
        if hasattr(fitted, "predict_proba"):
            is_predicted = fitted.classes_ == predicted[:, None]
            confidences = fitted.predict_proba(test.pictures, **extras)[is_predicted]
    if classes:
        codes = {label: code for code, label in enumerate(classes)}
        predicted = np.array([codes[label] for label in predicted.tolist()])
    return Outcome(fitted, predicted, confidences, needs_review)
