"""How pictures get into an index: a few at a time, and only those whose content is new."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from imkern.features.describing import content_digest
from imkern.io.index_file import File, IndexFile
from imkern.io.pictures import PictureNote, Reading, fetch, fit_reading, name_of
from imkern.models.search.contents import Contents, Fitted
from imkern.models.search.sketches import Sketcher
from imkern.pipeline.compaction import compared
from imkern.pipeline.extraction import BATCH, Batch, Errors, for_workers, raise_first
from imkern.pipeline.kernel import PictureKernel
from imkern.runtime import InputError, require, warn
from imkern.runtime.tasks import run_whole, workers_read
from imkern.structures.channels import Channels, concatenate

# All were set by hand.
SAMPLE = 128  # pictures to which the kernel and the collection's centre are fitted
LEAST_KEPT_SHARE = 0.25  # an update that keeps less than this share of its pictures fits them anew
WINDOW_SLACK = 0.05  # of its span: a window that would move by less is not stale
DRIFT_SHARE, DRIFT_DEVIATIONS = 0.1, 2  # so many new pictures, so far from the sample, make its centre stale
_REBUILD = "`imkern index --rebuild`, or ImageIndex.fit, fits it anew"


class Indexing(NamedTuple):
    contents: Contents
    changes: dict[str, int]
    errors: Errors


def index_pictures(kernel: PictureKernel, pictures: Sequence[Any], old: Contents | None, *, skip: bool) -> Indexing:
    """An index of exactly these pictures. The ``old`` one stays as it is."""
    require(pictures, "there are no pictures")
    old_files = old.files if old else []
    files = _identified(pictures, old_files)
    old_items = {file.digest: file.item for file in old_files}
    kept = [i for i, file in enumerate(files) if file.digest in old_items]
    intake = _Intake(kernel, pictures, files, old, old_items, skip)
    keeps_fit = old is not None and _still_fits(old.fitted, len(kept), len(files))
    contents = intake.added_to(old) if old and keeps_fit else intake.afresh()

    added = [i for i, file in enumerate(files) if file.digest not in old_items and file.digest in intake.items]
    contents.layers[-1].add_files(files[i]._replace(item=intake.items[files[i].digest]) for i in kept + added)
    causes = {files[i].digest: cause for i, cause in intake.errors.items()}
    errors = {i: intake.errors.get(i) or causes[file.digest] for i, file in enumerate(files) if file.digest in causes}
    if old:
        _warn_of_stale_window(kernel.extraction.reading, pictures, added)
    if keeps_fit and len(added) >= DRIFT_SHARE * len(files):
        _warn_of_drift(contents.fitted, np.array(intake.means))
    changes = {"added": len(added), "kept": len(kept), "dropped": max(len(old_files) - len(kept), 0)}
    return Indexing(contents, changes, errors)


def from_format_1(
    kernel: PictureKernel, channels: Channels, sample: Channels, files: list[File], centre: float, means: np.ndarray
) -> Contents:
    """The same pictures and the same scores, with the compared features as they were. Item i + 1 is picture i."""
    n = len(channels)
    fitted = _fitted(kernel, sample, list(range(n + 1, n + 1 + len(sample))), centre)
    layer = IndexFile.new()
    for start in range(0, n, BATCH):
        piece = slice(start, start + BATCH)
        _add(layer, range(start + 1, n + 1), fitted.rows(channels[piece], means[piece]))
    _add(layer, fitted.sample_items, fitted.rows(sample))
    layer.add_files(files)
    return Contents(fitted, None, layer)


def _fitted(kernel: PictureKernel, sample: Channels, items: list[int], centre: float) -> Fitted:
    sample = compared(sample, kernel.terms, placed=False)
    return Fitted(kernel, Sketcher.fit(kernel, sample), sample, items, centre)


def _add(layer: IndexFile, items: Sequence[int], rows: list[tuple[bytes, bytes]]) -> None:
    for table, records in zip(("sketches", "features"), zip(*rows)):
        layer.add(table, zip(items, records))


class _Intake:
    """Writes one item per distinct content into a temporary file."""

    def __init__(
        self,
        kernel: PictureKernel,
        pictures: Sequence[Any],
        files: list[File],
        old: Contents | None,
        old_items: dict[str, int],
        skip: bool,
    ) -> None:
        self._kernel, self._pictures, self._files, self._skip = kernel, pictures, files, skip
        self._old, self._old_items = old, old_items
        self._layer, self._last_item = IndexFile.new(), 0
        self._distinct = sorted({file.digest: i for i, file in reversed(list(enumerate(files)))}.values())
        self.items: dict[str, int] = {}  # by digest
        self.errors: Errors = {}
        self.means: list[float] = []

    def added_to(self, old: Contents) -> Contents:
        self.items = {
            file.digest: self._old_items[file.digest] for file in self._files if file.digest in self._old_items
        }
        # By the clock, so that a dropped item's number never returns, which a running search might still know.
        self._last_item = max(time.time_ns() // 1000, *(layer.last_item() for layer in old.layers))
        if old.changes:
            self._layer.copy_from(old.changes, {*self.items.values(), *old.fitted.sample_items})
        self._write(old.fitted, [i for i in self._distinct if self._files[i].digest not in self.items])
        return Contents(old.fitted, old.base, self._layer)

    def afresh(self) -> Contents:
        waiting = np.random.default_rng(0).permutation(self._distinct).tolist()
        batches: list[Batch] = []
        while waiting and (missing := SAMPLE - sum(len(batch.indices) for batch in batches)):
            batches += self._batches(sorted(waiting[:missing]), lambda channels: channels)
            waiting = waiting[missing:]
        if not batches:
            raise_first(self._pictures, self.errors)
        sample = concatenate(compared(batch.channels, self._kernel.terms, placed=False) for batch in batches)
        kernel, stack = self._kernel.fit_terms(sample)
        gram = kernel.blend(stack)
        fitted = _fitted(kernel, sample, list(range(1, len(sample) + 1)), float(gram.mean()))
        self._keep(np.concatenate([batch.indices for batch in batches]), fitted.rows(sample, gram.mean(0)))
        self._write(fitted, sorted(waiting))
        return Contents(fitted, None, self._layer)

    def _write(self, fitted: Fitted, indices: list[int]) -> None:
        for batch in self._batches(indices, fitted.rows):
            self._keep(batch.indices, batch.channels)

    def _keep(self, indices: np.ndarray, rows: list[tuple[bytes, bytes]]) -> None:
        items = range(self._last_item + 1, self._last_item + 1 + len(rows))
        _add(self._layer, items, rows)
        self.items.update(zip((self._files[i].digest for i in indices), items))
        self.means += [Sketcher.mean_in(sketch) for sketch, _ in rows]
        self._last_item = items[-1]

    def _batches(self, indices: list[int], then: Any) -> Iterator[Batch]:
        """Those with readable pictures. What the old index holds is not described again."""
        known = [i for i in indices if self._files[i].digest in self._old_items]
        for start in range(0, len(known), BATCH):
            assert self._old
            some = known[start : start + BATCH]
            found, channels = self._old.channels([self._old_items[self._files[i].digest] for i in some])
            require(len(found) == len(some), "another process has just updated the index; update it again")
            yield Batch(np.array(some), then(channels), {})
        new = np.setdiff1d(indices, known).astype(int)
        for batch in self._kernel.extraction.batches(self._pictures, indices=new, then=then):
            self.errors |= batch.errors
            if not self._skip:
                raise_first(self._pictures, self.errors)
            if batch.channels is not None:
                yield batch


def _identified(pictures: Sequence[Any], old_files: Sequence[File]) -> list[File]:
    """Each with the digest of its content. A file that has not been touched is not read again."""
    known = {(file.path, file.stamp): file.digest for file in old_files if file.stamp}
    files = [File(name_of(picture, i), _stamp(picture), "", 0) for i, picture in enumerate(pictures)]
    unknown = [i for i, file in enumerate(files) if (file.path, file.stamp) not in known]
    if workers_read():
        pieces = [[for_workers(pictures[i]) for i in unknown[k : k + BATCH]] for k in range(0, len(unknown), BATCH)]
        digests = [digest for piece in run_whole(_digests, None, pieces, "Reading") for digest in piece]
    else:
        digests = _digests(None, [pictures[i] for i in unknown])
    found = {i: digest or f"unreadable {i}" for i, digest in zip(unknown, digests)}
    return [file._replace(digest=found.get(i) or known[file.path, file.stamp]) for i, file in enumerate(files)]


def _stamp(picture: Any) -> str:
    with suppress(OSError, ValueError):
        if isinstance(picture, str | os.PathLike):
            status = os.stat(picture)
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def _digests(_: None, pictures: Sequence[Any]) -> list[str]:
    def digest_of(picture: Any) -> str:
        with suppress(InputError):  # the cause is named when the picture is described
            return content_digest(fetch(picture))
        return ""

    return list(map(digest_of, pictures))


def _still_fits(fitted: Fitted, n_kept: int, n_pictures: int) -> bool:
    """The fitted steps stay as they are, unless they came from too few pictures or few of those remain."""
    enough_remain = n_kept >= max(min(SAMPLE, n_pictures), LEAST_KEPT_SHARE * n_pictures)
    return len(fitted.sample) >= SAMPLE and enough_remain


def _warn_of_stale_window(reading: Reading, pictures: Sequence[Any], added: list[int]) -> None:
    """Where a rebuild would read the pictures through another window, or the new ones reach beyond this one."""
    if "all" in reading.as_configured().windows:  # the user's own
        return
    with warnings.catch_warnings(action="ignore", category=PictureNote):
        of_new = fit_reading([pictures[i] for i in added]).windows
        of_all = fit_reading(pictures).windows if of_new or reading.windows else {}
    for key in of_all | of_new:
        fresh = [windows[key] for windows in (of_all, of_new) if key in windows]
        wanted = min(low for low, _ in fresh), max(high for _, high in fresh)
        own = reading.windows.get(key)
        if own is None or np.abs(np.subtract(wanted, own)).max() > WINDOW_SLACK * (own[1] - own[0]):
            before = f"reads their values from {own[0]:g} to {own[1]:g}" if own else "has none for them"
            warn(
                f"the index's window is stale: its pictures of more than 8 bits now call for {wanted[0]:g} to "
                f"{wanted[1]:g}, but it {before}. So it gives other results than a new index would; {_REBUILD}"
            )


def _warn_of_drift(fitted: Fitted, means: np.ndarray) -> None:
    gram = fitted.kernel(fitted.sample)
    usual = (gram.sum(0) - 1) / (len(gram) - 1)  # without each picture's value with itself
    if len(means) and abs(np.median(means) - np.median(usual)) > DRIFT_DEVIATIONS * usual.std():
        warn(
            "the index's settings are stale: the new pictures are unlike those to which it was fitted, so it tells "
            f"them apart less well than a new index would; {_REBUILD}"
        )
