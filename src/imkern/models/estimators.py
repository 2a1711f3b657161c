"""The scikit-learn estimators on pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from imkern.io.pictures import as_list, name_of, white_levels
from imkern.learn.ridge import Targets
from imkern.models import groups as grouping
from imkern.models.columns import fit_columns, with_columns
from imkern.models.explanation import Explanation, explain
from imkern.models.machine import Machine, choose_reference, fit_machine
from imkern.models.presets import make_recipe
from imkern.models.reading import Batch, Columns, Reader, raise_first
from imkern.models.storage import Stored, check_comparison
from imkern.models.suggestion import suggest
from imkern.models.terms import Term
from imkern.runtime import InputError, require, warn
from imkern.runtime.errors import require_choice, require_count

SURE_ENOUGH = 0.6  # a prediction of less confidence is ambiguous


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What a model says of one picture. If that cannot be read, ``error`` says why, and it needs review."""

    path: str
    label: Any = None
    confidence: float | None = None
    runner_up: Any = None
    needs_review: bool = True
    nearest: str | None = None
    error: str | None = None


class _ImageModel(Stored):
    _state: tuple[str, ...] = ("preset_", "_reader", "_machine", "_names")
    _machine: Machine

    def __init__(
        self,
        preset: str = "auto",
        *,
        kernels: Sequence[str] | None = None,
        backbone: str | None = None,
        find_groups: bool = True,
        n_landmarks: int | None = None,
        unreadable: str = "raise",
    ) -> None:
        self.preset = preset
        self.kernels = kernels
        self.backbone = backbone
        self.find_groups = find_groups
        self.n_landmarks = n_landmarks
        self.unreadable = unreadable

    @property
    def kernel_weights_(self) -> dict[str, float]:
        return {term.name: term.weight for term in self._machine.terms}

    @property
    def diagnosis_(self) -> dict[str, dict[str, Any]]:
        return {term.name: asdict(found) for term, found in zip(self._machine.terms, self._machine.findings)}

    def review(self, pictures: Any, *, columns: Columns = None) -> Iterator[Prediction]:
        """Yield a :class:`Prediction` for each picture, readable or not, in constant memory."""
        pictures = as_list(pictures)
        for batch, scores, resemblance in self._scored(pictures, columns):
            found: dict[int, dict[str, Any]] = {i: {"error": cause} for i, cause in batch.errors.items()}
            for i, own, alike in zip(batch.indices.tolist(), scores, resemblance):
                verdict = self._verdict(own)
                doubtful = verdict.get("confidence", 1) < SURE_ENOUGH or alike.max() < self._machine.strange_below
                found[i] = verdict | {"needs_review": bool(doubtful), "nearest": self._names[alike.argmax()]}
            yield from (Prediction(path=name_of(pictures[i], i), **found[i]) for i in sorted(found))

    def _start(self, pictures: list[Any], columns: Columns) -> tuple[str, Reader, list[Term]]:
        require_choice("unreadable", self.unreadable, ("raise", "skip"))
        if self.n_landmarks is not None:
            require_count("n_landmarks", self.n_landmarks, least=2)
        recipe, extras = make_recipe(self.preset, self.kernels, self.backbone), fit_columns(columns)
        reader = Reader(recipe.extractors, white_levels(pictures), extras)
        return recipe.name, reader, with_columns(recipe.terms, extras)

    def _fit(self, pictures: Any, y: Any, groups: Any, columns: Columns, unlabelled: Any = ()) -> Self:
        labelled, y = as_list(pictures), np.asarray(y)
        require(y.shape == (len(labelled),), f"expected {len(labelled)} labels, got an array of shape {y.shape}")
        pictures, values = labelled + as_list(unlabelled), self._encode(y)
        require(columns is None or len(pictures) == len(y), "extra columns cannot be used with unlabelled pictures")
        numbers = np.arange(len(y)) if groups is None else grouping.number_groups(groups, len(y))
        extra = np.arange(len(pictures) - len(y))
        targets = Targets(
            np.vstack([values, np.zeros((len(extra), values.shape[1]))]),
            np.concatenate([numbers, -1 - extra]),
            np.arange(len(pictures)) < len(y),
        )
        preset, reader, terms = self._start(pictures, columns)
        chosen = choose_reference(targets, self.n_landmarks, len(terms))
        indices, reference, errors = reader.whole(pictures, columns, chosen, skip=self.unreadable == "skip")
        names = [name_of(pictures[i], i) for i in indices]

        known, inner = indices[indices < len(y)], reference[indices < len(y)]
        if len(np.unique(values[known], axis=0)) < 2:
            raise_first(pictures, errors)
        if targets.classify and (lost := set(y[chosen[chosen < len(y)]].tolist()) - set(y[known].tolist())):
            warn(f"no picture could be read of {', '.join(map(repr, sorted(lost)))}, which will never be predicted")
        grouping.warn_of_conflicts(inner, y[known], names)
        if groups is None and self.find_groups:
            targets.groups[known] = known[grouping.find_groups(inner, values[known].argmax(1))]

        def others() -> Iterator[Batch]:
            for batch in reader.batches(pictures, columns, np.setdiff1d(np.arange(len(pictures)), chosen)):
                errors.update(batch.errors)
                if self.unreadable == "raise":
                    raise_first(pictures, errors)
                yield batch

        self._machine = fit_machine(terms, reference, indices, others(), targets)
        self.preset_, self._reader, self._names = preset, reader, names
        self.skipped_ = {name_of(pictures[i], i): errors[i] for i in sorted(errors)}
        self.groups_ = targets.groups[: len(y)]
        return self

    def _scored(self, pictures: list[Any], columns: Columns) -> Iterator[tuple[Batch, Any, Any]]:
        check_is_fitted(self)
        for batch in self._reader.batches(pictures, columns):
            yield (batch, *self._machine.score(batch.channels)) if len(batch.indices) else (batch, [], [])

    def _scores(self, pictures: Any, columns: Columns) -> np.ndarray:
        check_is_fitted(self)
        pictures, scores = as_list(pictures), [np.zeros((0, len(self._machine.intercept)))]
        for batch, own, _ in self._scored(pictures, columns):
            raise_first(pictures, batch.errors)
            scores.append(own)
        return np.vstack(scores)

    def _explain(self, picture: Any, label: Any, columns: Columns) -> Explanation:
        check_is_fitted(self)
        channels = self._reader.whole([picture], columns and {k: [v] for k, v in columns.items()}, skip=False).channels
        column, label = self._output(self._machine.score(channels)[0][0], label)
        return explain(self._machine, self._names, channels, column, label, self._reader.pixels(picture))

    def _check_state(self) -> None:
        machine = self._machine
        check_comparison(self._reader, machine.terms, machine.reference)
        shape = len(machine.terms), len(machine.reference), self._n_outputs()
        fits = machine.coefficients.shape == shape and machine.intercept.shape == shape[2:]
        require(fits and (len(machine.findings), len(self._names)) == shape[:2], "its arrays do not fit together")
        numbers = machine.coefficients.dtype.kind == machine.intercept.dtype.kind == "f"
        require(numbers and machine.sharpness > 0 and np.isfinite(machine.strange_below), "a number is out of range")

    def _encode(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _output(self, scores: np.ndarray, label: Any) -> tuple[int, Any]:
        """The column of the scores that stands for ``label``, by default the predicted one, and that label."""
        raise NotImplementedError

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError


class ImageClassifier(ClassifierMixin, _ImageModel):
    """Classifies pictures (paths, arrays or PIL images), from one labelled picture per class up.

    Several kernels are diagnosed, repaired if indefinite, and combined in a least-squares SVM. Their
    weights, the penalty and the calibration are chosen by leaving out one group of pictures at a time.

    Parameters
    ----------
    preset : ``"fast"``, ``"classic"``, ``"deep"``, ``"deep-only"`` (without the hand-made kernels), or
        ``"auto"``: deep where that extra is installed, else classic.
    kernels : names such as ``"matching"`` or ``"walk:depth=4"``, in place of the preset's kernels.
    backbone : for the deep presets, a model on the Hugging Face hub or a local folder.
    find_groups : where ``fit`` is given no groups, treat copies and repeated shots as groups.
    n_landmarks : compare with only so many training pictures. By default all, or 1000 if there are over 3000.
    unreadable : whether ``fit`` should ``"raise"`` on an unreadable picture, or ``"skip"`` it.

    Attributes
    ----------
    classes_, preset_ : the labels, and the preset that was used.
    kernel_weights_ : each kernel's share, by name.
    diagnosis_ : per kernel its ``min_eigenvalue``, ``negative_mass`` and the ``repair`` made.
    groups_, skipped_ : each picture's group, and why each skipped one was. These two are not saved.

    Examples
    --------
    >>> def plain(*colour): return np.full((32, 32, 3), colour, np.uint8)
    >>> model = ImageClassifier("fast").fit([plain(200, 0, 0), plain(0, 0, 200)], ["red", "blue"])
    >>> model.predict([plain(210, 10, 0)]).tolist()
    ['red']
    """

    _state = (*_ImageModel._state, "classes_")

    def fit(self, pictures: Any, y: Any, groups: Any = None, *, unlabelled: Any = (), columns: Columns = None) -> Self:
        """Pictures of one group are left out together whenever a setting is chosen.

        ``unlabelled`` pictures are labelled by low density separation, and learned from too.
        ``columns`` maps names to one number or category per picture; each becomes a kernel.
        """
        return self._fit(pictures, y, groups, columns, unlabelled)

    def decision_function(self, pictures: Any, *, columns: Columns = None) -> np.ndarray:
        """One value per class; with two classes, the second's less the first's."""
        scores = self._scores(pictures, columns)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, pictures: Any, *, columns: Columns = None) -> np.ndarray:
        scores = self._scores(pictures, columns)
        return self._machine.probabilities(scores)

    def predict(self, pictures: Any, *, columns: Columns = None) -> np.ndarray:
        best = self.predict_proba(pictures, columns=columns).argmax(1)
        return self.classes_[best]

    def explain(self, picture: Any, label: Any = None, *, columns: Columns = None) -> Explanation:
        """Why one picture scores as it does for ``label``, by default the predicted one."""
        return self._explain(picture, label, columns)

    def suggest(self, pictures: Any, n: int = 10, *, columns: Columns = None) -> np.ndarray:
        """The indices of the ``n`` pictures to label next: uncertain, and unlike each other and the training set."""
        pictures = as_list(pictures)
        chosen, errors = self._suggest(pictures, n, columns)
        if self.unreadable == "raise":
            raise_first(pictures, errors)
        return chosen

    def _suggest(self, pictures: list[Any], n: int, columns: Columns) -> tuple[np.ndarray, dict[int, str]]:
        require_count("n", n)
        check_is_fitted(self)
        return suggest(self._machine, self._reader.batches(pictures, columns), n)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        fractional = y.dtype.kind == "f" and not np.array_equal(y, np.round(y))
        require(not fractional, "the labels are continuous or hold NaN; for numbers, use ImageRegressor")
        classes, codes = np.unique(y, return_inverse=True)
        require(len(classes) > 1, f"at least two classes are needed, but the labels are {classes.tolist()}")
        self.classes_ = classes
        return np.eye(len(classes))[codes]

    def _n_outputs(self) -> int:
        return len(self.classes_) if self.classes_.ndim == 1 and len(self.classes_) > 1 else -1

    def _output(self, scores: np.ndarray, label: Any) -> tuple[int, Any]:
        labels = self.classes_.tolist()
        require(label is None or label in labels, f"no class {label!r}; the model has {', '.join(map(str, labels))}")
        column = int(scores.argmax()) if label is None else labels.index(label)
        return column, labels[column]

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        chances = self._machine.probabilities(scores[None])[0]
        label, runner_up = self.classes_[np.argsort(-chances, kind="stable")[:2]].tolist()
        return {"label": label, "confidence": float(chances.max()), "runner_up": runner_up}


class ImageRegressor(RegressorMixin, _ImageModel):
    """Predicts a number from a picture, by kernel ridge regression. Settings as for :class:`ImageClassifier`."""

    def fit(self, pictures: Any, y: Any, groups: Any = None, *, columns: Columns = None) -> Self:
        return self._fit(pictures, y, groups, columns)

    def predict(self, pictures: Any, *, columns: Columns = None) -> np.ndarray:
        return self._scores(pictures, columns)[:, 0]

    def explain(self, picture: Any, *, columns: Columns = None) -> Explanation:
        """What makes up the predicted number for one picture."""
        return self._explain(picture, None, columns)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        try:
            numbers = y.astype(np.float64)
        except ValueError as error:
            raise InputError(f"the targets must be numbers: {error}") from None
        require(np.isfinite(numbers).all(), "the targets hold NaN or infinity")
        require(len(set(numbers)) > 1, "at least two different targets are needed")
        return numbers[:, None]

    def _n_outputs(self) -> int:
        return 1

    def _output(self, scores: np.ndarray, label: Any) -> tuple[int, Any]:
        return 0, float(scores[0])

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        return {"label": float(scores[0])}
