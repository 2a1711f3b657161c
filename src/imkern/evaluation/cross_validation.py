"""Training clones of a model on parts of the pictures and testing them on the rest, beside simple rivals."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from imkern.evaluation import details
from imkern.evaluation.baselines import Baselines, probe_extraction
from imkern.evaluation.leaks import about_copies, copies_among
from imkern.evaluation.results import Findings, Results
from imkern.evaluation.shared_pairs import Trials
from imkern.evaluation.shortcuts import find_shortcuts
from imkern.evaluation.splits import N_FOLDS, Split, few_shots, folds, thinned
from imkern.evaluation.survey import Sample, Survey, survey
from imkern.evaluation.verdict import in_words
from imkern.models import ImageClassifier, ImageRegressor
from imkern.pipeline.columns import Columns
from imkern.pipeline.extraction import Extraction, skips
from imkern.pipeline.presets import extractors_for, resolve
from imkern.runtime import ImkernWarning, require
from imkern.runtime.progress import track
from imkern.structures.labels import encode_labels, encode_numbers

N_DRAWS = 10  # by default, with shots: a single draw of few pictures is mostly luck
CURVE_SHARES = (0.25, 0.5)  # of the labels; together they cost less than the full fits
DOUBTFUL_GROUPS = 0.1  # if joining the doubtful repeats leaves so many fewer groups, that is tested too; by hand


class Protocol(NamedTuple):
    shots: int | None
    repeats: int | None
    seed: int
    is_test: np.ndarray | None  # per picture, where the user has split them

    def draw(self, sample: Sample) -> list[list[Split]]:
        """The splits of each repeat."""
        rng = np.random.default_rng(self.seed)
        n_repeats = self.repeats or (N_DRAWS if self.shots else 1)
        return [self._draw_once(sample, rng) for _ in range(n_repeats)]

    def _draw_once(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        codes, groups = sample.codes, sample.groups
        if self.is_test is None:
            return [few_shots(codes, groups, self.shots, rng)] if self.shots else folds(codes, groups, rng)
        train, test = np.flatnonzero(~self.is_test), np.flatnonzero(self.is_test)
        require(len(train) and len(test), "no training picture, or no test picture, could be read")
        if self.shots:
            shuffled = rng.permutation(train)
            train = np.sort(np.concatenate([shuffled[codes[shuffled] == code][: self.shots] for code in set(codes)]))
        return [Split(train, test)]

    def describe(self, results: Results) -> str:
        n_splits = len(results.splits)
        drawn = f"{n_splits} draws of {self.shots} pictures" + (" per class" if results.classes else "")
        if self.is_test is None:
            return drawn if self.shots else f"{n_splits} folds"
        return f"trained on {drawn if self.shots else np.sum(~self.is_test)} and tested on {np.sum(self.is_test)}"


class _Setup(NamedTuple):
    """What the survey and the baselines take over from the model's settings."""

    name: str
    extraction: Extraction
    find_groups: bool = True
    skip: bool = False
    n_landmarks: int | None = None


def cross_validate(
    model: Any, pictures: list[Any], y: Any, groups: Any, columns: Columns, protocol: Protocol, with_probe: bool
) -> Findings:
    classes: list[Any] = []
    if is_classifier(model):
        sorted_labels, values = encode_labels(y, len(pictures))
        classes = sorted_labels.tolist()
    else:
        values = encode_numbers(y, len(pictures))
    is_own = isinstance(model, ImageClassifier | ImageRegressor)
    if is_own:  # settled once, so that all splits test the same preset
        model = clone(model).set_params(preset=resolve(model.preset, model.kernels, model.backbone))
    setup = _own_setup(model) if is_own else _Setup(type(model).__name__, Extraction(extractors_for([])))
    settings = {"find_groups": setup.find_groups, "skip": setup.skip}
    surveyed = survey(setup.extraction.fitted(pictures), pictures, np.asarray(y), values, groups, columns, **settings)
    if protocol.is_test is not None:
        protocol = protocol._replace(is_test=protocol.is_test[surveyed.indices])

    results, trials = _test(model, surveyed.sample, classes, protocol)
    summary = results.figures(_baselines(results, setup, with_probe)) | surveyed.facts(pictures)
    summary |= {"preset": setup.name, "protocol": protocol.describe(results)}
    if protocol.is_test is None:
        details.warn_of_untested_classes(summary, "for want of a second picture or group")
        summary |= _with_doubtful_repeats(model, surveyed, classes, protocol)
    else:
        details.warn_of_untested_classes(summary, "since no test picture has that label")
        summary |= _with_given_split(results, surveyed, protocol.is_test)
    if protocol.shots:
        details.warn_of_short_classes(classes, surveyed.sample.codes, results.splits, protocol.shots)
    if is_own:  # another estimator may refuse to train on fewer pictures
        summary["learning_curve"] = _learning_curve(trials, results.first(N_FOLDS))
    if classes:
        summary["shortcuts"] = find_shortcuts(results.first(N_FOLDS))
    return Findings(summary | in_words(summary), surveyed.all_groups(), results.mistakes)


def _own_setup(model: Any) -> _Setup:
    # The survey extracts the model's own features, which the splits then find in memory.
    kernel = model._new_kernel()
    unrounded = replace(kernel.extraction, rounding={})
    return _Setup(kernel.name, unrounded, model.find_groups, skips(model.unreadable), model.n_landmarks)


def _test(model: Any, sample: Sample, classes: list[Any], protocol: Protocol) -> tuple[Results, Trials]:
    plan = protocol.draw(sample)
    splits = [split for own_splits in plan for split in own_splits]
    repeats = [repeat for repeat, own_splits in enumerate(plan) for _ in own_splits]
    trials = Trials(model, sample, classes, splits)
    outcomes = [trials.run(*split) for split in track(splits, len(splits), "Evaluating")]
    return Results(sample, classes, splits, repeats, outcomes), trials


def _baselines(results: Results, setup: _Setup, with_probe: bool) -> dict[str, np.ndarray]:
    probe = probe_extraction(setup.extraction) if with_probe else None
    baselines = Baselines(results.sample, results.classes, results.splits, probe, setup.n_landmarks)
    by_split = [
        baselines.predict(split) for split in track(results.splits, len(results.splits), "Testing the baselines")
    ]
    return {name: np.concatenate([predictions[name] for predictions in by_split]) for name in by_split[0]}


def _with_doubtful_repeats(model: Any, surveyed: Survey, classes: list[Any], protocol: Protocol) -> dict[str, Any]:
    """The estimate the other way, where many pictures may show one thing or several in one fixture."""
    n_groups, n_cautious = len(set(surveyed.sample.groups)), len(set(surveyed.cautious_groups))
    if n_cautious > (1 - DOUBTFUL_GROUPS) * n_groups:
        return {}
    with warnings.catch_warnings(action="ignore", category=ImkernWarning):
        results, _ = _test(model, replace(surveyed.sample, groups=surveyed.cautious_groups), classes, protocol)
    return {"if_repeats": results.own_figures() | {"n_groups": n_cautious}}


def _with_given_split(results: Results, surveyed: Survey, is_test: np.ndarray) -> dict[str, Any]:
    groups, fingerprints = surveyed.sample.groups, surveyed.fingerprints
    is_copy = np.zeros(len(is_test), bool)
    is_copy[is_test] = copies_among(fingerprints[is_test], fingerprints[~is_test])
    is_copy[is_test] |= np.isin(groups[is_test], groups[~is_test])
    return about_copies(results, is_copy) | {"groups": "The split is the given one."}


def _learning_curve(trials: Trials, results: Results) -> list[dict[str, Any]]:
    """The figures from fewer labels, each with the ``gain`` of all labels over it, and last those from all."""
    sample, splits = results.sample, results.splits

    def mean_size(trains: list[np.ndarray]) -> int:
        return round(np.mean([len(train) for train in trains]))

    points = {mean_size([split.train for split in splits]): results.beside(results.predicted)}
    for share in track(CURVE_SHARES, len(CURVE_SHARES), "Trying fewer labels"):
        trains = [thinned(split.train, sample.codes, sample.groups, share) for split in splits]
        can_train = all(len(np.unique(sample.values[train], axis=0)) > 1 for train in trains)
        if can_train and mean_size(trains) not in points:
            with warnings.catch_warnings(action="ignore", category=ImkernWarning):
                outcomes = [trials.run(train, split.test, within=split.train) for train, split in zip(trains, splits)]
            points[mean_size(trains)] = results.beside(np.concatenate([outcome.predicted for outcome in outcomes]))
    return [{"n_labels": n_labels} | points[n_labels] for n_labels in sorted(points)]
