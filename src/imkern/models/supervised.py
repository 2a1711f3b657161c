"""What the classifier and the regressor share."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from imkern.io.pictures import name_of
from imkern.kernels import Kernel
from imkern.learn.targets import Targets
from imkern.models.storage import Stored
from imkern.models.training import Comparison, TrainedModel, Training, TrainingSet, train
from imkern.pipeline.columns import Columns, pictures_and_columns
from imkern.pipeline.compaction import FOR_MODELS
from imkern.pipeline.extraction import Batch, named_errors, raise_first, skips
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.preset_terms import PRESET_TERMS
from imkern.pipeline.presets import make_kernel
from imkern.structures.channels import Channels
from imkern.structures.labels import number_groups


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What a model says of one picture.

    Attributes
    ----------
    path : str
        The picture's path, or else its position, as in ``"picture 3"``.
    label : object
        The most probable class, or the predicted number. None if the picture cannot be read.
    confidence : float or None
        The probability of that class.
    runner_up : object
        The second most probable class.
    needs_review : bool
        Whether the confidence is low, or the picture is unlike all labelled ones, or cannot be read.
    nearest : str or None
        The most similar labelled picture.
    error : str or None
        Why the picture cannot be read.
    """

    path: str
    label: Any = None
    confidence: float | None = None
    runner_up: Any = None
    needs_review: bool = True
    nearest: str | None = None
    error: str | None = None


class SupervisedModel(Stored):
    _trained: TrainedModel
    _presets: ClassVar = PRESET_TERMS

    # Where scikit-learn routes metadata, the extra columns need no request.
    __metadata_request__fit: ClassVar = {"columns": True}
    __metadata_request__predict: ClassVar = {"columns": True}
    __metadata_request__predict_proba: ClassVar = {"columns": True}
    __metadata_request__decision_function: ClassVar = {"columns": True}
    __metadata_request__score: ClassVar = {"columns": True}

    def __init__(
        self,
        preset: str = "auto",
        *,
        kernels: Sequence[str | Kernel] | None = None,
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
        """Each kernel's share, by name."""
        return {term.name: term.weight for term in self._trained.kernel.terms}

    @property
    def diagnosis_(self) -> dict[str, dict[str, Any]]:
        """Per kernel: its ``min_eigenvalue`` and ``negative_mass`` in training, and the ``repair`` made."""
        return dict(zip(self.kernel_weights_, map(asdict, self._trained.definiteness)))

    @property
    def columns_(self) -> dict[str, list[str] | None]:
        """The extra columns that the model needs, each with its categories, or None if it holds numbers."""
        return {column.name: column.categories for column in self._trained.kernel.extraction.columns}

    def review(self, pictures: Any, *, columns: Any = None) -> Iterator[Prediction]:
        """Predict, and say which predictions need a second look, in constant memory.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``. One that cannot be read stops nothing.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Yields
        ------
        prediction : Prediction
            One per picture, in order.
        """
        pictures, columns = pictures_and_columns(pictures, columns)
        for batch in self._comparisons(pictures, columns):
            said: dict[int, dict[str, Any]] = {i: {"error": cause} for i, cause in batch.errors.items()}
            if batch.channels is not None:
                said |= zip(batch.indices.tolist(), self._verdicts(batch.channels))
            yield from (Prediction(path=name_of(pictures[i], i), **said[i]) for i in sorted(said))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trained")

    @property
    def _extractors(self) -> dict[str, Any]:
        return self._trained.kernel.extraction.extractors

    def _makes_promises(self) -> bool:
        return False

    def _new_kernel(self) -> PictureKernel:
        return make_kernel(self.preset, self.kernels, self.backbone, presets=self._presets, precisions=FOR_MODELS)

    def _train(
        self, pictures: list[Any], labels: np.ndarray, values: np.ndarray, groups: Any, columns: Columns, weights: Any
    ) -> Training:
        """``values`` encode the labels. Pictures beyond those are unlabelled."""
        skip = skips(self.unreadable)
        targets = Targets.of(values, number_groups(groups, len(labels)), len(pictures) - len(labels), weights)
        training = train(
            self._new_kernel(),
            TrainingSet(pictures, labels, targets, columns),
            n_landmarks=self.n_landmarks,
            find_groups=self.find_groups and groups is None,
            skip=skip,
            for_promises=self._makes_promises(),
        )
        self._trained = training.model
        self.preset_ = training.model.kernel.name
        self.groups_ = training.groups[: len(labels)]
        self.skipped_ = named_errors(pictures, training.errors)
        return training

    def _batches(self, pictures: list[Any], columns: Columns) -> Iterator[Batch]:
        check_is_fitted(self)
        return self._trained.kernel.extraction.batches(pictures, columns)

    def _comparisons(self, pictures: list[Any], columns: Columns) -> Iterator[Batch]:
        """Batches whose channels are replaced by what the model finds."""
        check_is_fitted(self)
        return self._trained.kernel.extraction.batches(pictures, columns, then=self._trained.compare)

    def _scores(self, pictures: Any, columns: Any) -> np.ndarray:
        """``(n, outputs)``. An unreadable picture is an error."""
        pictures, columns = pictures_and_columns(pictures, columns)
        batches = self._comparisons(pictures, columns)
        scores = [np.zeros((0, len(self._trained.decision.intercept)))]
        for batch in batches:
            raise_first(pictures, batch.errors)
            scores.append(batch.channels.scores)
        return np.vstack(scores)

    def _describe_one(self, picture: Any, cells: Any) -> tuple[Channels, np.ndarray]:
        """The channels and the pixels of one picture, which has one cell of each extra column."""
        check_is_fitted(self)
        columns = None if cells is None else {name: [cell] for name, cell in cells.items()}
        extraction = self._trained.kernel.extraction
        return extraction.describe(*pictures_and_columns([picture], columns)).channels, extraction.pixels(picture)

    def _verdicts(self, found: Comparison) -> Iterator[dict[str, Any]]:
        trained = self._trained
        for scores, similarities, is_novel in zip(*found):
            verdict = self._verdict(scores)
            is_ambiguous = verdict.get("confidence", 1) < trained.review_below
            nearest = trained.names[trained.labelled[similarities.argmax()]]
            yield verdict | {"needs_review": bool(is_ambiguous or is_novel), "nearest": nearest}

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        """The fields of a :class:`Prediction` that follow from one picture's scores."""
        raise NotImplementedError
