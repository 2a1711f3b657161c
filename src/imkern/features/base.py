"""What all extractors share: reading, threads, the cache, and naming the pictures that fail."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from imkern.io.decoding import Decoded
from imkern.io.pictures import Source, WhiteLevels, as_list, fetch, name_of, shrink, to_pixels, white_levels
from imkern.runtime import InputError, require, warn
from imkern.runtime.cache import Arrays, code_version, digest
from imkern.runtime.settings import current
from imkern.runtime.tasks import Task, run
from imkern.structures.channels import Channels, join, pack, unpack


class Extractor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns paths, arrays or PIL images into a structure with one item per picture.

    Fitting is optional. All that it learns is the full scale of pictures with more than 8 bits.
    """

    def fit(self, pictures: Any, y: Any = None) -> Self:
        self._white = white_levels(as_list(pictures))
        return self

    def transform(self, pictures: Any) -> Any:
        pictures = as_list(pictures)
        require(pictures, "there are no pictures")
        packs = []
        for index, result in enumerate(describe(pictures, {"only": self}, getattr(self, "_white", {}))):
            if isinstance(result, str):
                raise InputError(f"{name_of(pictures[index], index)}: {result}")
            packs.append(result)
        return self._public(unpack(join(packs)).named["only"])

    def fit_transform(self, pictures: Any, y: Any = None) -> Any:
        pictures = as_list(pictures)  # it may be an iterator
        return self.fit(pictures).transform(pictures)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_settings(self) -> None:
        """Raise InputError for a setting out of range."""

    def _identity(self) -> str:
        """All that the output depends on, beside the picture and imkern's code."""
        return f"{type(self).__name__}{sorted(self.get_params().items())}"

    def _describe(self, pixels: np.ndarray) -> Any:
        """A structure with one item."""
        raise NotImplementedError

    def _public(self, structure: Any) -> Any:
        return structure


def shrunk(pixels: np.ndarray, size: int) -> np.ndarray:
    return pixels if max(pixels.shape[:2]) <= size else np.asarray(shrink(Image.fromarray(pixels), size))


def describe(
    pictures: Sequence[Any], extractors: Mapping[str, Extractor], white: WhiteLevels
) -> Iterator[Arrays | str]:
    """For each picture in turn, its packed channels, or the reason why it cannot be read."""
    for extractor in extractors.values():
        extractor._check_settings()
    identities = (f"{name}={extractor._identity()}" for name, extractor in extractors.items())
    recipe = digest(code_version("structures", "io", "features"), repr(sorted(white.items())), *identities)
    compute = partial(_describe_one, extractors, white)

    def task(picture: Any) -> Task:
        try:
            source = fetch(picture)  # here and not in the task, since a worker may not see this disk
        except InputError as error:
            return Task(_failure, (str(error),))
        return Task(compute, (source,), digest(recipe, content_digest(source)) if current().cache else None)

    for index, result in enumerate(run(map(task, pictures), len(pictures), "Describing")):
        if note := str(result.pop("note", "")):
            warn(f"{name_of(pictures[index], index)}: {note}")
        yield str(result["error"]) if "error" in result else result


def content_digest(source: Source) -> str:
    if not isinstance(source, Decoded):
        return digest(source)
    samples, extras = source.samples, repr(source[1:])
    if isinstance(samples, np.ndarray):
        return digest(samples, extras)
    looks = samples.mode, samples.size, samples.getpalette(None), samples.info.get("transparency")
    return digest(samples.tobytes(), repr(looks), extras)


def _failure(reason: str) -> Arrays:
    return {"error": np.array(reason)}


def _describe_one(extractors: Mapping[str, Extractor], white: WhiteLevels, source: Source) -> Arrays:
    try:
        pixels, note = to_pixels(source, white)
    except InputError as error:
        return _failure(str(error))
    channels = Channels({name: extractor._describe(pixels) for name, extractor in extractors.items()})
    return pack(channels) | {"note": np.array(note)}
