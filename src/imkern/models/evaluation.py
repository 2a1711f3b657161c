"""How well a model does on pictures that it has not seen, beside simple rivals on the same splits."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from imkern.features.backbone import is_installed
from imkern.features.likeness import open_thumbnail
from imkern.io.pictures import as_list, name_of
from imkern.learn.ridge import Targets
from imkern.models import groups as grouping
from imkern.models import scoring, splits
from imkern.models.estimators import ImageClassifier, ImageRegressor
from imkern.models.explanation import Explanation, explain
from imkern.models.machine import Machine, fit_described
from imkern.models.presets import HISTOGRAM, make_recipe
from imkern.models.reading import BATCH, Columns, Reader, raise_first
from imkern.runtime import InputError, require, warn
from imkern.runtime.errors import require_count
from imkern.runtime.progress import track
from imkern.structures.channels import Channels

SUSPECT_CONFIDENCE = 0.75  # a label is suspect if a model that never saw the picture is this sure of another


class Mistake(NamedTuple):
    name: str
    label: Any
    predicted: Any
    severity: float  # the confidence in the wrong label, or the size of the error
    picture: int
    machine: Machine
    reference: list[str]
    column: int


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The outcome of :func:`evaluate`. ``imkern.report.write_report`` turns it into a page."""

    summary: dict[str, Any]  # what `imkern evaluate --json` prints
    groups: np.ndarray = field(repr=False)  # each picture's group number, given or found; -1 if it was skipped
    _mistakes: list[Mistake] = field(repr=False)  # the worst first, each picture once
    _channels: Channels = field(repr=False)

    def __str__(self) -> str:
        return str(self.summary["verdict"])

    def _explain(self, mistake: Mistake) -> Explanation:
        query = self._channels[mistake.picture]
        pixels = open_thumbnail(query.at("likeness/thumbnail")[0])
        return explain(mistake.machine, mistake.reference, query, mistake.column, mistake.predicted, pixels)


def evaluate(
    model: ImageClassifier | ImageRegressor,
    pictures: Any,
    y: Any,
    groups: Any = None,
    *,
    columns: Columns = None,
    shots: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    probe: bool = True,
) -> Evaluation:
    """Test an unfitted ``model`` by five-fold cross-validation, or by draws of ``shots`` pictures per class.

    Every fitted step is fitted inside the training part, and a group never lies on both sides. The same
    splits test the majority class (or the mean), the colour histogram and, with ``probe`` where the deep
    extra is installed, a linear probe. ``repeats`` is by default 1, or 10 with ``shots``.
    """
    model, pictures, y = clone(model), as_list(pictures), np.asarray(y)
    require(y.shape == (len(pictures),), f"expected {len(pictures)} labels, got an array of shape {y.shape}")
    repeats = (10 if shots else 1) if repeats is None else repeats
    for name, count in (("repeats", repeats), ("shots", 1 if shots is None else shots)):
        require_count(name, count)
    require_count("seed", seed, least=0)
    values, given = model._encode(y), None if groups is None else grouping.number_groups(groups, len(y))
    preset, reader, terms = model._start(pictures, columns)
    kept, channels, errors = reader.whole(pictures, columns, skip=model.unreadable == "skip")
    if len(np.unique(values[kept], axis=0)) < 2:
        raise_first(pictures, errors)
    names, values, kinds = [name_of(pictures[i], i) for i in kept], values[kept], values[kept].argmax(1)
    grouping.warn_of_conflicts(channels, y[kept], names)
    numbers, note = _groups(channels, kinds, None if given is None else given[kept], model.find_groups)
    targets, rng = Targets(values, numbers, np.ones(len(kept), bool)), np.random.default_rng(seed)
    plan = [
        (repeat, *split)
        for repeat in range(repeats)
        for split in ([splits.few_shots(kinds, numbers, shots, rng)] if shots else splits.folds(kinds, numbers, rng))
    ]
    embeddings = _embeddings(channels, reader, [pictures[i] for i in kept]) if probe else None

    classify, mistakes, machines = targets.classify, [], []
    labels = model.classes_.tolist() if classify else []
    outputs: dict[str, list[np.ndarray]] = {}
    for _, train, test in track(plan, len(plan), "Evaluating"):
        machine, reference = fit_described(terms, channels[train], targets.take(train), model.n_landmarks)
        scores = _scores(machine, channels, test)
        rivals = _rivals(channels, embeddings, targets, train, test, model.n_landmarks)
        for name, own in ({"model": scores} | rivals).items():
            outputs.setdefault(name, []).append(own.argmax(1) if classify else own[:, 0])
        machines.append(machine)
        witnesses = [names[j] for j in train[reference]]
        for i, own, chances in zip(test.tolist(), scores, machine.probabilities(scores)):
            best = int(own.argmax())
            if not classify:
                mistakes.append(
                    Mistake(names[i], values[i, 0], own[0], abs(own[0] - values[i, 0]), i, machine, witnesses, 0)
                )
            elif best != kinds[i]:
                mistakes.append(
                    Mistake(names[i], labels[kinds[i]], labels[best], chances[best], i, machine, witnesses, best)
                )

    tested = np.concatenate([test for _, _, test in plan])
    in_repeat = np.concatenate([np.full(len(test), repeat) for repeat, _, test in plan])
    trials = scoring.Trials((kinds if classify else values[:, 0])[tested], tested, numbers[tested], in_repeat)
    predicted = {name: np.concatenate(parts) for name, parts in outputs.items()}
    ours = predicted.pop("model")
    worst = [*{m.picture: m for m in sorted(mistakes, key=lambda m: m.severity)}.values()]
    worst.sort(key=lambda m: -m.severity)
    protocol = f"{repeats} draws of {shots} pictures" + " per class" * classify if shots else f"{len(plan)} folds"
    summary = scoring.figures(trials, ours, predicted, classify)
    summary |= {"preset": preset, "n_pictures": len(kept), "protocol": protocol, "groups": note}
    summary |= _about_classes(labels, kinds, trials, ours, worst, plan, shots) if classify else {}
    summary |= {"kernels": _about_kernels(machines), "skipped": {name_of(pictures[i], i): errors[i] for i in errors}}
    all_groups = np.full(len(pictures), -1)
    all_groups[kept] = numbers
    summary["verdict"] = scoring.verdict(summary)
    return Evaluation(summary=summary, groups=all_groups, _mistakes=worst, _channels=channels)


def _groups(channels: Channels, kinds: np.ndarray, given: Any, search: bool) -> tuple[np.ndarray, str]:
    if given is not None:
        return given, f"The {len(set(given))} given groups each stay on one side of every split."
    if not search:
        return np.arange(len(kinds)), "Repeated shots were not looked for; any would make this estimate too high."
    found = grouping.find_groups(channels, kinds)
    what = grouping.describe_groups(found)
    return found, f"{what}; each group stays on one side of every split." if what else "No repeated shots were found."


def _scores(machine: Machine, channels: Channels, test: np.ndarray) -> np.ndarray:
    return np.vstack([machine.score(channels[part])[0] for part in np.array_split(test, -(-len(test) // BATCH))])


def _embeddings(channels: Channels, reader: Reader, pictures: list[Any]) -> np.ndarray | None:
    """[class token, mean patch token], where the deep extra can give them."""
    if "tokens" not in channels.named:
        if not is_installed():
            return None
        try:
            channels = Reader(make_recipe("deep").extractors, reader.white).whole(pictures, skip=False).channels
        except InputError as error:
            warn(f"the linear probe is left out: {error}")
            return None
    return np.hstack([channels.at("tokens/class_token"), channels.at("tokens/mean_patch")], dtype=np.float64)


def _rivals(
    channels: Channels, embeddings: Any, targets: Targets, train: Any, test: Any, n_landmarks: Any
) -> dict[str, Any]:
    known = targets.take(train)
    histogram = fit_described([HISTOGRAM], channels[train], known, n_landmarks)[0]
    scores = {
        "majority_class" if targets.classify else "mean": np.tile(known.values.mean(0), (len(test), 1)),
        "colour_histogram": _scores(histogram, channels, test),
    }
    if embeddings is not None:
        ridge = RidgeCV((0.01, 0.1, 1.0)) if len(train) > 2 else Ridge(0.1)
        probe = make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge).fit(embeddings[train], known.values)
        scores["linear_probe"] = probe.predict(embeddings[test]).reshape(len(test), -1)
    return scores


def _about_classes(
    labels: list[Any], kinds: Any, trials: scoring.Trials, predicted: Any, worst: list[Mistake], plan: Any, shots: Any
) -> dict[str, Any]:
    recall = {labels[kind]: value for kind, value in scoring.recalls(trials.truth, predicted).items()}
    if untested := [str(label) for label in labels if label not in recall]:
        warn(f"not tested, for want of a second picture or group: {', '.join(untested)}")
    fewest = np.min([np.bincount(kinds[train], minlength=len(labels)) for _, train, _ in plan], axis=0)
    if short := [str(label) for label, count in zip(labels, fewest) if count < (shots or 0)]:
        warn(f"trained on fewer than {shots} pictures, to leave some for the test: {', '.join(short)}")
    confusion = np.zeros((len(labels), len(labels)), int)
    np.add.at(confusion, (trials.truth, predicted), 1)
    wrong = np.bincount(trials.pictures, predicted != trials.truth) / np.maximum(np.bincount(trials.pictures), 1)
    suspects = [
        {"path": m.name, "label": m.label, "predicted": m.predicted, "confidence": float(m.severity)}
        for m in worst
        if m.severity >= SUSPECT_CONFIDENCE and wrong[m.picture] > 0.5
    ]
    return {"classes": labels, "recall": recall, "confusion": confusion.tolist(), "suspect_labels": suspects}


def _about_kernels(machines: list[Machine]) -> dict[str, dict[str, Any]]:
    """Per kernel: its mean weight over the splits, and its worst diagnosis."""
    return {
        term.name: {"weight": float(np.mean([machine.terms[k].weight for machine in machines]))}
        | asdict(max((machine.findings[k] for machine in machines), key=lambda found: found.negative_mass))
        for k, term in enumerate(machines[0].terms)
    }
