"""What all extractors share."""

import threading
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from imkern.features.describing import describe
from imkern.io.pictures import WORKING_SIZE, Reading, as_list, fit_reading, name_of, shrink
from imkern.runtime import InputError, require
from imkern.runtime.fitting import all_or_nothing
from imkern.structures.channels import join, unpack


class Extractor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns paths, arrays or PIL images into a structure with one item per picture.

    Fitting is optional. All that it learns is the window of pictures with more than 8 bits.
    """

    _working_size = WORKING_SIZE  # the most pixels a side that it looks at

    def fit(self, pictures: Any, y: Any = None) -> Self:
        """Learn the window of pictures with more than 8 bits.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The pictures.
        y : object, default=None
            Ignored.

        Returns
        -------
        self : Extractor
            Fitted.
        """
        self._reading = fit_reading(as_list(pictures))
        return self

    def transform(self, pictures: Any) -> Any:
        """Describe pictures. One that cannot be read raises ``InputError``.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The pictures.

        Returns
        -------
        features : FeatureSets, Graphs or ndarray
            One item per picture, in order.
        """
        pictures = as_list(pictures)
        require(pictures, "there are no pictures")
        packs = []
        for index, result in enumerate(describe(pictures, {"only": self}, getattr(self, "_reading", Reading()))):
            if isinstance(result, str):
                raise InputError(f"{name_of(pictures[index], index)}: {result}")
            packs.append(result)
        return unpack(join(packs)).named["only"]

    @all_or_nothing
    def fit_transform(self, pictures: Any, y: Any = None) -> Any:
        """Fit, and describe the same pictures.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The pictures.
        y : object, default=None
            Ignored.

        Returns
        -------
        features : FeatureSets, Graphs or ndarray
            One item per picture, in order.
        """
        pictures = as_list(pictures)  # it may be an iterator
        return self.fit(pictures).transform(pictures)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_settings(self) -> None:
        """Raise InputError for a setting out of range."""

    def _pinned(self) -> Self:
        """With all that depends on ``imkern.config`` settled, so that workers compute what the cache's key says."""
        return self

    def _identity(self) -> str:
        """All that the output depends on, beside the picture and imkern's code."""
        return f"{type(self).__name__}{sorted(self.get_params().items())}"

    def _describe(self, pixels: np.ndarray) -> Any:
        """A structure with one item."""
        raise NotImplementedError


_last_shrunk = threading.local()


def shrunk(pixels: np.ndarray, size: int) -> np.ndarray:
    """At most ``size`` pixels a side. Extractors ask for the same one after another, so each thread keeps its last."""
    if max(pixels.shape[:2]) <= size:
        return pixels
    last = vars(_last_shrunk)
    if last.get("pixels") is not pixels or last["size"] != size:
        last.update(pixels=pixels, size=size, result=np.asarray(shrink(Image.fromarray(pixels), size)))
    return last["result"]
