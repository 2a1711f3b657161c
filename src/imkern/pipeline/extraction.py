"""A model's way of turning pictures into channels, whole or in batches."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from imkern.features.base import Extractor
from imkern.features.describing import describe
from imkern.io.addresses import is_address
from imkern.io.pictures import Reading, fetch, fit_reading, name_of, to_pixels
from imkern.pipeline.channels import extra_column
from imkern.pipeline.columns import Columns, ExtraColumn, require_filled
from imkern.pipeline.compaction import Rounding, apply_rounding
from imkern.pipeline.projections import Projection
from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.runtime.errors import require_choice
from imkern.runtime.settings import require_memory
from imkern.runtime.tasks import run_whole, workers_read
from imkern.structures.channels import Channels, concatenate, join, unpack

BATCH = 256  # pictures: tens of megabytes of features, and enough tiles for every thread
WORKERS_BATCH = 32  # a few seconds' work, beside which the scheduler's milliseconds vanish

Errors = dict[int, str]  # why each of these pictures could not be read


class Batch(NamedTuple):
    indices: np.ndarray  # of the pictures that could be read
    channels: Any  # theirs; None if there are none
    errors: Errors


@dataclass(frozen=True)
class Extraction:
    extractors: dict[str, Extractor]
    reading: Reading = field(default_factory=Reading)
    columns: list[ExtraColumn] = field(default_factory=list)
    projections: list[Projection] = field(default_factory=list)
    rounding: Rounding = field(default_factory=dict)

    def fitted(self, pictures: Sequence[Any], columns: Columns | None = None) -> Self:
        """With the window of these pictures, and the means or categories of their extra columns."""
        columns = columns or {}
        require_filled(columns, list(columns), len(pictures))
        fitted_columns = [ExtraColumn.fit(name, cells) for name, cells in columns.items()]
        return replace(self, reading=fit_reading(pictures), columns=fitted_columns)

    def batches(
        self,
        pictures: Sequence[Any],
        columns: Columns | None = None,
        indices: Any = None,
        *,
        hold: bool = False,
        then: Callable[[Channels], Any] | None = None,
    ) -> Iterator[Batch]:
        """The pictures at ``indices``, by default all, a few at a time. With ``hold``, all must fit in memory.

        ``then`` turns each batch's channels into what the caller keeps. Workers that read the pictures run it too, so
        that no features pass through this machine.
        """
        indices = np.arange(len(pictures)) if indices is None else np.asarray(indices)
        encoded_columns = self._encode(columns or {}, len(pictures))
        if not workers_read():
            for batch in self._batches(pictures, encoded_columns, indices, hold):
                yield _finished_by(then, batch)
            return
        pieces = [
            _Piece(
                own,
                [for_workers(pictures[i]) for i in own],
                {key: cells[own] for key, cells in encoded_columns.items()},
            )
            for own in (indices[start : start + WORKERS_BATCH] for start in range(0, len(indices), WORKERS_BATCH))
        ]
        yield from run_whole(_whole_batch, (self, then), pieces, "Describing")

    def _batches(self, pictures: Sequence[Any], encoded_columns: Arrays, indices: Any, hold: bool) -> Iterator[Batch]:
        described = describe([pictures[i] for i in indices], self.extractors, self.reading)
        results: Iterator[tuple[int, Arrays | str]] = zip(indices.tolist(), described, strict=True)
        if hold:
            results = _within_budget(results, len(indices))
        while chunk := dict(islice(results, BATCH)):
            packs = {index: result for index, result in chunk.items() if not isinstance(result, str)}
            errors = {index: result for index, result in chunk.items() if isinstance(result, str)}
            readable = np.array(list(packs), int)
            channels = None
            if packs:
                own_columns = {name: values[readable] for name, values in encoded_columns.items()}
                channels = self.finished(Channels(unpack(join(packs.values())).named | own_columns))
            yield Batch(readable, channels, errors)

    def describe(
        self, pictures: Sequence[Any], columns: Columns | None = None, indices: Any = None, *, skip: bool = False
    ) -> Batch:
        """All at once. An unreadable picture is an error, unless ``skip``."""
        return gather(pictures, self.batches(pictures, columns, indices, hold=True), skip=skip)

    def finished(self, channels: Channels) -> Channels:
        for projection in self.projections:
            channels = projection(channels)
        return apply_rounding(channels, self.rounding)

    def pixels(self, picture: Any) -> np.ndarray:
        """One picture as the extractors get it."""
        return to_pixels(fetch(picture), self.reading.as_configured())[0]

    def _encode(self, columns: Columns, n: int) -> Arrays:
        require_filled(columns, [column.name for column in self.columns], n)
        return {extra_column(k).source: column.encode(columns[column.name]) for k, column in enumerate(self.columns)}


class _Piece(NamedTuple):
    indices: np.ndarray
    pictures: list[Any]
    encoded_columns: Arrays


def for_workers(picture: Any) -> Any:
    """A worker has another working folder."""
    return os.path.abspath(picture) if isinstance(picture, str | os.PathLike) and not is_address(picture) else picture


def _whole_batch(common: tuple[Extraction, Any], piece: _Piece) -> Batch:
    extraction, then = common
    (own,) = extraction._batches(piece.pictures, piece.encoded_columns, np.arange(len(piece.indices)), False)
    errors = {int(piece.indices[position]): cause for position, cause in own.errors.items()}
    return _finished_by(then, Batch(piece.indices[own.indices], own.channels, errors))


def _finished_by(then: Callable[[Channels], Any] | None, batch: Batch) -> Batch:
    return batch if then is None or batch.channels is None else batch._replace(channels=then(batch.channels))


def gather(pictures: Sequence[Any], batches: Iterable[Batch], *, skip: bool) -> Batch:
    """Batches as one. It is an error if no picture could be read."""
    indices: list[int] = []
    errors: Errors = {}

    def readable() -> Iterator[Channels]:
        for batch in batches:
            indices.extend(batch.indices.tolist())
            errors.update(batch.errors)
            if not skip:
                raise_first(pictures, errors)
            if batch.channels is not None:
                yield batch.channels
        if not indices:
            raise_first(pictures, errors)
        require(indices, "there are no pictures")

    channels = concatenate(readable())
    return Batch(np.array(indices), channels, errors)


def _within_budget(results: Iterator[tuple[int, Arrays | str]], n: int) -> Iterator[tuple[int, Arrays | str]]:
    """The first picture tells what all will take."""
    for index, result in results:
        if not isinstance(result, str):
            each = sum(array.nbytes for array in result.values())
            require_memory(each * n, f"holding the features of {n} pictures", "Use fewer, or the fast preset")
        yield index, result


def skips(unreadable: str) -> bool:
    """Whether an estimator's setting ``unreadable`` says to go on without such a picture."""
    require_choice("unreadable", unreadable, ("raise", "skip"))
    return unreadable == "skip"


def raise_first(pictures: Sequence[Any], errors: Mapping[int, str]) -> None:
    for index, cause in errors.items():
        raise InputError(f"{name_of(pictures[index], index)}: {cause}")


def named_errors(pictures: Sequence[Any], errors: Mapping[int, str]) -> dict[str, str]:
    return {name_of(pictures[index], index): errors[index] for index in sorted(errors)}
