"""Testing a model on pictures that it has not seen, beside simple rivals on the same splits."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from imkern.evaluation import details, metrics
from imkern.evaluation.baselines import predict_baselines, probe_extraction
from imkern.evaluation.inspection import evaluate_inspector
from imkern.evaluation.mistakes import Mistake, find_mistakes, worst_mistake_per_picture
from imkern.evaluation.splits import Split, few_shots, folds
from imkern.evaluation.survey import Sample, survey
from imkern.evaluation.trial import fit_and_test
from imkern.evaluation.verdict import verdict
from imkern.features.describing import remembering_features
from imkern.models import ImageClassifier, ImageInspector, ImageRegressor
from imkern.pipeline.columns import pictures_and_columns
from imkern.pipeline.extraction import Extraction, named_errors, skips
from imkern.pipeline.presets import extractors_for, make_kernel, resolve
from imkern.runtime import require
from imkern.runtime.errors import require_count
from imkern.runtime.progress import track
from imkern.structures.labels import encode_labels, encode_numbers

N_DRAWS = 10  # by default, with shots: a single draw of few pictures is mostly luck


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


class _Setup(NamedTuple):
    """What the survey and the baselines take over from the model's settings."""

    name: str
    extraction: Extraction
    find_groups: bool = True
    skip: bool = False
    n_landmarks: int | None = None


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
        Pictures of one group stay on one side of each split. By default, repeated shots are found.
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
    Wilson (1927). Probable inference, the law of succession, and statistical inference. JASA 22.
    """
    is_model = isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
    is_inspector = isinstance(model, ImageInspector)
    require(is_model or is_inspector, f"evaluate takes a classifier or a regressor, or an inspector, not {model!r}")
    pictures, columns = pictures_and_columns(pictures, columns)
    require(not columns or has_fit_parameter(model, "columns"), f"{type(model).__name__} takes no extra columns")
    require(refit or not (shots or repeats), "shots and repeats are for training anew, not for testing a trained model")
    if shots is not None:
        require_count("shots", shots)
    if is_inspector:
        require(repeats in (None, 1), "an inspector is tested on one split; for another, change the seed")
        summary, numbers, cases = evaluate_inspector(
            model, pictures, y, groups, good=good, masks=masks, refit=refit, shots=shots, seed=seed
        )
        return Evaluation(summary=summary, groups=numbers, _mistakes=cases)
    require(refit, "only an inspector can be tested as it is")
    if repeats is None:
        repeats = N_DRAWS if shots else 1
    require_count("repeats", repeats)
    require_count("seed", seed, least=0)
    if is_classifier(model):
        classes, values = encode_labels(y, len(pictures))
    else:
        classes, values = np.zeros(0), encode_numbers(y, len(pictures))
    if isinstance(model, ImageClassifier | ImageRegressor):  # settled once, so that all splits test the same preset
        model = clone(model).set_params(preset=resolve(model.preset, model.kernels, model.backbone))
    setup = _setup(model)

    with remembering_features():
        surveyed = survey(
            setup.extraction,
            pictures,
            np.asarray(y),
            values,
            groups,
            columns,
            find_groups=setup.find_groups,
            skip=setup.skip,
        )
        sample = surveyed.sample
        rng = np.random.default_rng(seed)
        plan = [_draw_splits(sample, shots, rng) for _ in range(repeats)]
        figures, worst = _test(model, sample, plan, classes.tolist(), setup, probe)

    splits = [split for own_splits in plan for split in own_splits]
    protocol = f"{len(splits)} folds"
    if shots:
        details.warn_of_short_classes(classes.tolist(), sample.codes, splits, shots)
        protocol = f"{repeats} draws of {shots} pictures" + (" per class" if len(classes) else "")
    summary = figures | {
        "preset": setup.name,
        "n_pictures": len(sample.pictures),
        "protocol": protocol,
        "groups": surveyed.note,
        "skipped": named_errors(pictures, surveyed.errors),
        "verdict": verdict(figures),
    }
    all_groups = np.full(len(pictures), -1)
    all_groups[surveyed.indices] = sample.groups
    return Evaluation(summary=summary, groups=all_groups, _mistakes=worst)


def _setup(model: Any) -> _Setup:
    if not isinstance(model, ImageClassifier | ImageRegressor):
        return _Setup(type(model).__name__, Extraction(extractors_for([])))
    # The survey extracts the model's own features, which the splits then find in memory.
    kernel = make_kernel(model.preset, model.kernels, model.backbone)
    return _Setup(kernel.name, kernel.extraction, model.find_groups, skips(model.unreadable), model.n_landmarks)


def _draw_splits(sample: Sample, shots: int | None, rng: np.random.Generator) -> list[Split]:
    return [few_shots(sample.codes, sample.groups, shots, rng)] if shots else folds(sample.codes, sample.groups, rng)


def _test(
    model: Any, sample: Sample, plan: list[list[Split]], classes: list[Any], setup: _Setup, with_probe: bool
) -> tuple[dict[str, Any], list[Mistake]]:
    """The figures over all splits, which ``plan`` lists by repeat, and the worst mistakes."""
    probe = probe_extraction(setup.extraction) if with_probe else None
    splits = [(repeat, split) for repeat, own_splits in enumerate(plan) for split in own_splits]
    outcomes = []
    mistakes: list[Mistake] = []
    rivals = defaultdict(list)
    for _, split in track(splits, len(splits), "Evaluating"):
        train, test = sample.take(split.train), sample.take(split.test)
        outcomes.append(fit_and_test(model, train, test, classes))
        mistakes += find_mistakes(sample, split.train, split.test, outcomes[-1], classes)
        by_rival = predict_baselines(train, test, classes, probe=probe, n_landmarks=setup.n_landmarks)
        for name, predicted in by_rival.items():
            rivals[name].append(predicted)

    tested = np.concatenate([split.test for _, split in splits])
    trials = metrics.Trials(
        truth=(sample.codes if classes else sample.values[:, 0])[tested],
        pictures=tested,
        groups=sample.groups[tested],
        repeats=np.concatenate([np.full(len(split.test), repeat) for repeat, split in splits]),
    )
    predicted = np.concatenate([outcome.predicted for outcome in outcomes])
    baselines = {name: np.concatenate(parts) for name, parts in rivals.items()}
    worst = worst_mistake_per_picture(mistakes)
    figures = metrics.figures(trials, predicted, baselines, classify=bool(classes))
    if classes:
        figures |= details.about_classes(classes, trials, predicted, worst)
    figures["kernels"] = details.about_kernels([outcome.model for outcome in outcomes])
    return figures, worst
