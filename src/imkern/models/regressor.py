"""Pictures to numbers."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from imkern.models.explanation import Explanation, explain
from imkern.models.supervised import SupervisedModel
from imkern.pipeline.columns import pictures_and_columns
from imkern.pipeline.preset_terms import NUMBER_TERMS
from imkern.runtime.fitting import all_or_nothing
from imkern.structures.labels import encode_numbers


class ImageRegressor(RegressorMixin, SupervisedModel):
    """Predicts a number from a picture, by kernel ridge regression.

    The kernels' weights and the penalty are chosen by leaving out one group of pictures at a time.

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

    Attributes
    ----------
    preset_ : str
        The preset that was used, or the names of the chosen kernels.
    groups_ : ndarray of shape (n,)
        Each labelled picture's group number. It is not saved.
    skipped_ : dict of str to str
        Why each skipped picture could not be read. It is not saved.

    See Also
    --------
    imkern.evaluate : Tells how far to trust it.
    """

    _kind = "ImageRegressor"
    _presets = NUMBER_TERMS

    @all_or_nothing
    def fit(self, pictures: Any, y: Any, groups: Any = None, *, columns: Any = None, sample_weight: Any = None) -> Self:
        """Learn from pictures and their numbers. If it fails, the model stays as it was.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            A table is a data frame or a list of dicts. Its ``path`` holds the pictures, and its other columns are
            extra ones. In that form scikit-learn's tools can split them.
        y : array-like of shape (n,)
            The numbers, all finite.
        groups : array-like of shape (n,), default=None
            Pictures of one group are left out together whenever a setting is chosen.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            Extra columns, of numbers or categories. Each becomes a kernel.
        sample_weight : array-like of shape (n,), default=None
            How much each picture counts in the fit. One of weight 0 teaches nothing.

        Returns
        -------
        self : ImageRegressor
            Fitted.
        """
        pictures, columns = pictures_and_columns(pictures, columns)
        values = encode_numbers(y, len(pictures))
        self._train(pictures, np.asarray(y), values, groups, columns, sample_weight)
        return self

    def predict(self, pictures: Any, *, columns: Any = None) -> np.ndarray:
        """Predict each picture's number.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        numbers : ndarray of shape (n,)
            In the units of ``y``.
        """
        return self._scores(pictures, columns)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Any = None) -> float:
        """Test the predictions.

        Parameters
        ----------
        X : sequence of n paths, arrays or PIL images, or a table
            As for ``fit``.
        y : array-like of shape (n,)
            The true numbers.
        sample_weight : array-like of shape (n,), default=None
            How much each picture counts.
        columns : mapping of str to array-like of shape (n,), or a table, default=None
            The extra columns, if the model has any.

        Returns
        -------
        r2 : float
            R², which is 1 at best and 0 for always guessing the mean.
        """
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X, columns=columns), sample_weight=sample_weight))

    def explain(self, picture: Any, *, columns: Any = None) -> Explanation:
        """Show what makes up the predicted number for one picture.

        Parameters
        ----------
        picture : path, array or PIL image
            One picture.
        columns : mapping of str to object, default=None
            Its value in each extra column, if the model has any.

        Returns
        -------
        explanation : Explanation
            The decision value, split over the picture's parts.
        """
        channels, pixels = self._describe_one(picture, columns)
        return explain(self._trained, channels, pixels, output=0)

    def _verdict(self, scores: np.ndarray) -> dict[str, Any]:
        return {"label": float(scores[0])}
