"""A model's way of turning pictures into channels, whole or in batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from imkern.features.base import Extractor, describe
from imkern.io.pictures import WhiteLevels, fetch, name_of, to_pixels
from imkern.models.columns import Column
from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.runtime.settings import require_memory
from imkern.structures.channels import Channels, concatenate, join, unpack

BATCH = 256
Columns = Mapping[str, Any] | None


class Batch(NamedTuple):
    indices: np.ndarray  # of the pictures that could be read
    channels: Any  # theirs; None if there are none
    errors: dict[int, str]  # why each of the others could not


@dataclass(frozen=True)
class Reader:
    extractors: dict[str, Extractor]
    white: WhiteLevels
    columns: list[Column] = field(default_factory=list)

    def batches(
        self, pictures: Sequence[Any], columns: Columns = None, indices: Any = None, *, hold: bool = False
    ) -> Iterator[Batch]:
        """The pictures at ``indices``, by default all, a few at a time. With ``hold``, all must fit in memory."""
        indices = np.arange(len(pictures)) if indices is None else np.asarray(indices)
        given, wanted = set(() if columns is None else columns), [column.name for column in self.columns]
        require(given >= set(wanted), f"this model also needs the columns {', '.join(wanted)}, from a table")
        extras = {f"column {k}": c.encode((columns or {})[c.name], len(pictures)) for k, c in enumerate(self.columns)}
        described = describe([pictures[i] for i in indices], self.extractors, self.white)
        results: Iterator[tuple[int, Arrays | str]] = zip(indices.tolist(), described, strict=True)
        if hold:
            results = _within_budget(results, len(indices))
        while chunk := dict(islice(results, BATCH)):
            packs = {index: result for index, result in chunk.items() if not isinstance(result, str)}
            errors = {index: result for index, result in chunk.items() if isinstance(result, str)}
            kept = np.array(list(packs), int)
            named = unpack(join(packs.values())).named if packs else {}
            yield Batch(kept, Channels(named | {k: v[kept] for k, v in extras.items()}) if packs else None, errors)

    def pixels(self, picture: Any) -> np.ndarray:
        return to_pixels(fetch(picture), self.white)[0]

    def whole(self, pictures: Sequence[Any], columns: Columns = None, indices: Any = None, *, skip: bool) -> Batch:
        """All at once. An unreadable picture is an error, unless ``skip``."""
        return gather(pictures, self.batches(pictures, columns, indices, hold=True), skip=skip)


def gather(pictures: Sequence[Any], batches: Iterable[Batch], *, skip: bool) -> Batch:
    kept, errors = list[int](), dict[int, str]()

    def readable() -> Iterator[Channels]:
        for batch in batches:
            kept.extend(batch.indices.tolist())
            errors.update(batch.errors)
            if not skip:
                raise_first(pictures, errors)
            if batch.channels is not None:
                yield batch.channels
        if not kept:
            raise_first(pictures, errors)
        require(kept, "there are no pictures")

    channels = concatenate(readable())
    return Batch(np.array(kept), channels, errors)


def _within_budget(results: Iterator[tuple[int, Arrays | str]], n: int) -> Iterator[tuple[int, Arrays | str]]:
    """The first picture tells what all will take."""
    for index, result in results:
        if not isinstance(result, str):
            each = sum(array.nbytes for array in result.values())
            require_memory(each * n, f"holding the features of {n} pictures", "Use fewer, or the fast preset")
        yield index, result


def raise_first(pictures: Sequence[Any], errors: Mapping[int, str]) -> None:
    for index, cause in errors.items():
        raise InputError(f"{name_of(pictures[index], index)}: {cause}")
