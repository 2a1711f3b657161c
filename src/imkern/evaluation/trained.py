"""Testing a fitted classifier or regressor as it is."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from imkern.evaluation import details
from imkern.evaluation.leaks import about_copies, copies_among, warn_of_missing_pictures
from imkern.evaluation.results import Findings, Results
from imkern.evaluation.splits import Split
from imkern.evaluation.survey import Survey, survey
from imkern.evaluation.trial import predict
from imkern.evaluation.verdict import in_words
from imkern.features.fingerprints import digests_of
from imkern.io.pictures import fit_reading
from imkern.models.supervised import SupervisedModel
from imkern.pipeline.channels import fingerprints_of
from imkern.pipeline.columns import Columns
from imkern.pipeline.extraction import Extraction, skips
from imkern.pipeline.presets import extractors_for
from imkern.runtime import require, warn
from imkern.structures.labels import as_labels, as_numbers


def evaluate_trained(model: Any, pictures: list[Any], y: Any, groups: Any, columns: Columns) -> Findings:
    check_is_fitted(model)
    labels = as_labels(y, len(pictures))
    classes = _known_and_new_classes(model.classes_.tolist(), labels.tolist()) if is_classifier(model) else []
    codes = {label: code for code, label in enumerate(classes)}
    values = np.eye(len(classes))[[codes[label] for label in labels.tolist()]] if classes else as_numbers(labels)
    is_own = isinstance(model, SupervisedModel)
    settings = {"find_groups": not is_own or model.find_groups, "skip": is_own and skips(model.unreadable)}
    reading = model._trained.kernel.extraction.reading if is_own else fit_reading(pictures)
    surveyed = survey(Extraction(extractors_for([]), reading), pictures, labels, values, groups, columns, **settings)

    sample = surveyed.sample
    split = Split(np.zeros(0, int), np.arange(len(sample.pictures)))
    results = Results(sample, classes, [split], [0], [predict(model, sample, classes)])
    summary = results.figures(_best_constant(results)) | surveyed.facts(pictures)
    summary |= {
        "preset": model.preset_ if is_own else type(model).__name__,
        "protocol": "a trained model",
        "groups": "Repeated shots count once in the intervals.",
    }
    details.warn_of_untested_classes(summary, "since no picture has that label")
    if is_own:
        summary |= about_copies(results, _seen_in_training(model, surveyed))
    return Findings(summary | in_words(summary), surveyed.all_groups(), results.mistakes)


def _known_and_new_classes(known: list[Any], labels: list[Any]) -> list[Any]:
    new = [label for label in dict.fromkeys(labels) if label not in known]
    named = ", ".join(map(repr, new))
    require(set(labels) & set(known), f"the model knows none of these labels ({named}), but {known}")
    if new:
        warn(f"the model does not know {named}, so all such pictures count as mistakes")
    return known + new


def _best_constant(results: Results) -> dict[str, np.ndarray]:
    """The only baseline that needs no training pictures. Where all labels are one, it tells nothing."""
    truth = results.trials.truth
    if len(set(truth)) < 2:
        return {}
    if results.classes:
        return {"majority_class": np.full(len(truth), np.bincount(truth).argmax())}
    return {"mean": np.full(len(truth), truth.mean())}


def _seen_in_training(model: SupervisedModel, surveyed: Survey) -> np.ndarray:
    trained = model._trained
    # Of a training picture that is no landmark, the model keeps only a digest.
    is_exact_copy = np.isin(digests_of(surveyed.fingerprints.at("thumbnail")), trained.labelled_digests)
    warn_of_missing_pictures(trained)
    labelled = fingerprints_of(trained.with_pictures().reference)[trained.labelled]
    return is_exact_copy | copies_among(surveyed.fingerprints, labelled)
