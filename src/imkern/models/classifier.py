"""Pictures to classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from imkern.io.pictures import as_list
from imkern.kernels import Kernel
from imkern.models.explanation import Explanation, explain
from imkern.models.suggestion import suggest
from imkern.models.supervised import SupervisedModel
from imkern.models.wishes import Wishes
from imkern.pipeline.columns import pictures_and_columns
from imkern.pipeline.extraction import named_errors, raise_first, skips
from imkern.runtime import require
from imkern.runtime.errors import require_count
from imkern.runtime.fitting import all_or_nothing
from imkern.structures.labels import as_labels, encode_labels


class ImageClassifier(ClassifierMixin, SupervisedModel):
    """Classifies pictures, from one labelled picture per class up.

    Several kernels are diagnosed, repaired if indefinite, and combined in a least-squares SVM. Their
    weights, the penalty and the calibration are chosen by leaving out one group of pictures at a time.

    Parameters
    ----------
    preset : {"auto", "fast", "classic", "deep", "deep-only", "best"}, default="auto"
        The features and kernels. ``"auto"`` is deep, but classic with ``kernels`` or without the weights.
    kernels : sequence of str or Kernel, default=None
        In place of the preset's kernels. A name such as ``"matching"`` or ``"walk:depth=4"`` gets its bandwidth
        fitted. An object, your own too, is normalised and otherwise used as it is.
    backbone : str or path, default=None
        For the deep presets: a model on the Hugging Face hub, or a local folder. By default DINOv2-small.
    find_groups : bool, default=True
        Where ``fit`` is given no groups, treat copies and repeated shots as groups.
    n_landmarks : int, default=None
        Compare with only so many training pictures. By default all, or 1000 if there are over 3000.
    unreadable : {"raise", "skip"}, default="raise"
        What ``fit`` does with a picture that it cannot read.
    class_weight : mapping of label to float, or "balanced", default=None
        Multiplies the odds of these classes. ``"balanced"`` takes from every small class the handicap of its size,
        which by default only a rare one is spared.
    catch : mapping of label to float, default=None
        The share of each of these classes that must be found, such as ``{"crack": 0.95}``. It costs false alarms.
    max_error : float, default=None
        The share of errors to accept, on average, among the predictions that are not marked ``needs_review``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    preset_ : str
        The preset that was used, or the names of the chosen kernels.
    groups_ : ndarray of shape (n,)
        Each labelled picture's group number. It is not saved.
    skipped_ : dict of str to str
        Why each skipped picture could not be read. It is not saved.
    false_alarms_ : dict of label to (float, float)
        Per class in ``catch``: the share of the other left-out pictures that are taken for it, without and with
        ``catch``. It is not saved.
    reviewed_share_ : float
        The share of the left-out pictures whose confidence is low enough to need review. It is not saved.

    See Also
    --------
    imkern.evaluate : Tells how far to trust it.
    imkern.learn.LeastSquaresSVM : The learner, on kernel values.

    Examples
    --------
    >>> def plain(*colour): return np.full((32, 32, 3), colour, np.uint8)
    >>> model = ImageClassifier("fast").fit([plain(200, 0, 0), plain(0, 0, 200)], ["red", "blue"])
    >>> model.predict([plain(210, 10, 0)]).tolist()
    ['red']
    """

    _kind = "ImageClassifier"

    def __init__(
        self,
        preset: str = "auto",
        *,
        kernels: Sequence[str | Kernel] | None = None,
        backbone: str | None = None,
        find_groups: bool = True,
        n_landmarks: int | None = None,
        unreadable: str = "raise",
        class_weight: Mapping[Any, float] | str | None = None,
        catch: Mapping[Any, float] | None = None,
        max_error: float | None = None,
    ) -> None:
        super().__init__(
            preset,
            kernels=kernels,
            backbone=backbone,
            find_groups=find_groups,
            n_landmarks=n_landmarks,
            unreadable=unreadable,
        )
        self.class_weight = class_weight
        self.catch = catch
        self.max_error = max_error

    @all_or_nothing
    def fit(
        self,
        pictures: Any,
        y: Any,
        groups: Any = None,
        *,
        unlabelled: Any = (),
        columns: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from labelled pictures. If it fails, the model stays as it was.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            A table is a data frame or a list of dicts. Its ``path`` holds the pictures, and its other columns are
            extra ones. In that form scikit-learn's tools can split them.
        y : array-like of shape (n,)
            The labels. None may be missing.
        groups : array-like of shape (n,), default=None
            Pictures of one group are left out together whenever a setting is chosen.
        unlabelled : sequence of pictures, default=()
            More pictures to learn from, through the labels that low density separation guesses for them.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            Extra columns, of numbers or categories. Each becomes a kernel.
        sample_weight : array-like of shape (n,), default=None
            How much each picture counts in the fit. One of weight 0 teaches nothing.

        Returns
        -------
        self : ImageClassifier
            Fitted.
        """
        labelled, columns = pictures_and_columns(pictures, columns)
        unlabelled = as_list(unlabelled)
        require(not (columns and unlabelled), "extra columns cannot be used with unlabelled pictures")
        self.classes_, one_hot = encode_labels(y, len(labelled))
        wishes = Wishes.of(self.classes_.tolist(), self.class_weight, self.catch, self.max_error)
        training = self._train(labelled + unlabelled, np.asarray(y), one_hot, groups, columns, sample_weight)
        self._trained, self.false_alarms_, self.reviewed_share_ = wishes.grant(training)
        return self

    def decision_function(self, pictures: Any, *, columns: Any = None) -> np.ndarray:
        """Score each class, at about 1 for its own pictures and 0 for the others.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        scores : ndarray of shape (n, n_classes) or (n,)
            With two classes, the second's score less the first's.
        """
        scores = self._scores(pictures, columns)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, pictures: Any, *, columns: Any = None) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        probabilities : ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        scores = self._scores(pictures, columns)
        return self._trained.decision.probabilities(scores)

    def predict(self, pictures: Any, *, columns: Any = None) -> np.ndarray:
        """Predict the most probable class.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        labels : ndarray of shape (n,)
            Each one of ``classes_``.
        """
        best = self.predict_proba(pictures, columns=columns).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Any = None) -> float:
        """Test the predictions.

        Parameters
        ----------
        X : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        y : array-like of shape (n,)
            The true labels.
        sample_weight : array-like of shape (n,), default=None
            How much each picture counts.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        accuracy : float
            The share that is right.
        """
        from sklearn.metrics import accuracy_score

        predicted = self.predict(X, columns=columns)
        return float(accuracy_score(as_labels(y, len(predicted)), predicted, sample_weight=sample_weight))

    def explain(self, picture: Any, label: Any = None, *, columns: Any = None) -> Explanation:
        """Show why one picture scores as it does for a class.

        Parameters
        ----------
        picture : path, array or PIL image
            One picture.
        label : object, default=None
            The class. By default the predicted one.
        columns : mapping of str to object, default=None
            Its value in each extra column, if the model has any.

        Returns
        -------
        explanation : Explanation
            The decision value, split over the picture's parts.
        """
        channels, pixels = self._describe_one(picture, columns)
        classes = self.classes_.tolist()
        if label is None:
            code = int(self._trained.compare(channels).scores[0].argmax())
        else:
            require(label in classes, f"no class {label!r}; the model has {', '.join(map(str, classes))}")
            code = classes.index(label)
        return explain(self._trained, channels, pixels, output=code, label=classes[code])

    def suggest(
        self,
        pictures: Any,
        n: int = 10,
        *,
        columns: Any = None,
        on_unreadable: Callable[[str, str], object] | None = None,
    ) -> np.ndarray:
        """Pick the pictures to label next: uncertain, and unlike each other and the labelled ones.

        Parameters
        ----------
        pictures : sequence of m paths, arrays or PIL images, or a table
            The pool to pick from. Pictures that the model has a label for are passed over.
        n : int, default=10
            How many to pick.
        columns : mapping of str to array-like of shape (m,), or a table, default=None
            The extra columns, if the model has any.
        on_unreadable : callable, default=None
            Gets the name of each picture that cannot be read, and the cause. Without it, ``unreadable`` decides
            whether such a picture is an error.

        Returns
        -------
        indices : ndarray of int, of length n at most
            Into ``pictures``, the most useful first.
        """
        require_count("n", n)
        pictures, columns = pictures_and_columns(pictures, columns)
        batches = self._batches(pictures, columns)
        chosen, errors = suggest(self._trained, batches, n)
        if on_unreadable:
            for name, cause in named_errors(pictures, errors).items():
                on_unreadable(name, cause)
        elif not skips(self.unreadable):
            raise_first(pictures, errors)
        return chosen

    def _makes_promises(self) -> bool:
        return bool(self.catch or self.max_error)

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        probabilities = self._trained.decision.probabilities(scores[None])[0]
        best_two = np.argsort(-probabilities, kind="stable")[:2]
        label, runner_up = self.classes_[best_two].tolist()
        return {"label": label, "confidence": float(probabilities.max()), "runner_up": runner_up}
