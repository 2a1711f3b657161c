"""Testing a model on pictures that it has not seen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from imkern.evaluation.cross_validation import Protocol, cross_validate
from imkern.evaluation.inspection import evaluate_inspector
from imkern.evaluation.provenance import common_folder, provenance
from imkern.evaluation.trained import evaluate_trained
from imkern.features.describing import remembering_features
from imkern.models import ImageInspector
from imkern.pipeline.columns import pictures_and_columns
from imkern.runtime import require
from imkern.runtime.errors import recording_warnings, require_count
from imkern.structures.labels import as_cells


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The outcome of :func:`imkern.evaluate`. ``str()`` gives the verdict in words.

    :func:`imkern.report.write_report` turns it into a page.

    Attributes
    ----------
    summary : dict
        All figures, as ``imkern evaluate --json`` prints them.
    groups : ndarray of int, of shape (n,)
        Each picture's group number, given or found; -1 if it was skipped.
    """

    summary: dict[str, Any]
    groups: np.ndarray = field(repr=False)
    _mistakes: list[Any] = field(repr=False)  # the worst first, each picture once

    def __str__(self) -> str:
        return str(self.summary["verdict"])


def evaluate(
    model: Any,
    pictures: Any,
    y: Any,
    groups: Any = None,
    *,
    columns: Any = None,
    shots: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    probe: bool = True,
    test: Any = None,
    refit: bool = True,
    good: Any = "good",
    masks: Any = None,
) -> Evaluation:
    """Test a model by five-fold cross-validation, or by draws of a few pictures per class.

    A clone of the model is fitted on each training part alone, and a group never lies on both sides. The same
    splits test the majority class (or the mean), the colour histogram and a linear probe.

    Parameters
    ----------
    model : classifier, regressor or inspector
        One of imkern's, or any scikit-learn estimator on pictures, such as a ``Pipeline``.
    pictures : sequence of n paths, arrays or PIL images, or a table
        As for :meth:`ImageClassifier.fit`.
    y : array-like of shape (n,)
        The labels, or the numbers.
    groups : array-like of shape (n,), default=None
        Pictures of one group stay on one side of each split. By default, repeated shots are found. Copies always
        stay together, unless the model's ``find_groups`` is False.
    columns : mapping of str to array-like of shape (n,), or a table, default=None
        Extra columns, for a model that takes them.
    shots : int, default=None
        Train on so many pictures per class, and test on the rest.
    repeats : int, default=None
        How often the pictures are split anew. By default once, or 10 times with ``shots``.
    seed : int, default=0
        Decides the splits.
    probe : bool, default=True
        Whether to test the linear probe, if the model has a backbone or the default one has been downloaded.
    test : array-like of bool, of shape (n,), default=None
        Test on these pictures and train on the others, in place of random splits.
    refit : bool, default=True
        With False, test the fitted model as it is, on all the pictures.
    good : object, default="good"
        For an inspector: the label of the good pictures. Each other label is a kind of defect. It is fitted on half
        of the good pictures, or on ``shots`` of them.
    masks : sequence of n pictures or None, default=None
        For an inspector: white where each picture's defect is.

    Returns
    -------
    evaluation : Evaluation
        The figures, with 95% intervals, and the verdict.

    References
    ----------
    Gaffke (2005). Three test statistics for a nonparametric one-sided hypothesis on the mean of a nonnegative variable.
    Mathematical Methods of Statistics 14.
    """
    is_model = isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
    is_inspector = isinstance(model, ImageInspector)
    require(is_model or is_inspector, f"evaluate takes a classifier or a regressor, or an inspector, not {model!r}")
    pictures, columns = pictures_and_columns(pictures, columns)
    require(not columns or has_fit_parameter(model, "columns"), f"{type(model).__name__} takes no extra columns")
    require(refit or not (shots or repeats), "shots and repeats are for training anew, not for testing a trained model")
    for name, count in (("shots", shots), ("repeats", repeats)):
        if count is not None:
            require_count(name, count)
    require_count("seed", seed, least=0)
    if test is not None:
        require(refit and not is_inspector, "test is for a classifier or a regressor that is trained anew")
        test = np.array(as_cells(test, len(pictures), "marks in test").tolist())
        require(test.dtype == bool and 0 < test.sum() < len(test), "test must be true for some pictures, and not all")

    require(
        not is_inspector or repeats in (None, 1), "an inspector is tested on one split; for another, change the seed"
    )
    with recording_warnings() as warned:
        if is_inspector:
            found = evaluate_inspector(
                model, pictures, y, groups, good=good, masks=masks, refit=refit, shots=shots, seed=seed
            )
        elif refit:
            with remembering_features():
                found = cross_validate(model, pictures, y, groups, columns, Protocol(shots, repeats, seed, test), probe)
        else:
            found = evaluate_trained(model, pictures, y, groups, columns)
    summary, numbers, mistakes = found
    summary |= provenance(common_folder(pictures), " ".join(repr(model).split()), warned)
    return Evaluation(summary=summary, groups=numbers, _mistakes=mistakes)
