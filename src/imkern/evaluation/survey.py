"""One look at all pictures before they are split: which can be read, and which belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from imkern.io.pictures import name_of
from imkern.pipeline import copies
from imkern.pipeline.channels import THUMBNAILS
from imkern.pipeline.columns import Columns, require_filled, typed
from imkern.pipeline.conflicts import warn_of_conflicts
from imkern.pipeline.extraction import Errors, Extraction, gather, named_errors, raise_first
from imkern.pipeline.presets import extractors_for
from imkern.pipeline.repeats import find_repeats
from imkern.structures.channels import Channels
from imkern.structures.labels import number_groups


@dataclass(frozen=True)
class Sample:
    """Readable pictures, with all that is known of each."""

    pictures: list[Any]
    names: list[str]
    thumbnails: Any
    labels: np.ndarray  # as the user gave them
    values: np.ndarray  # (n, outputs): the labels one-hot, or as numbers
    groups: np.ndarray
    columns: Columns

    def take(self, index: np.ndarray) -> Self:
        return type(self)(
            [self.pictures[i] for i in index],
            [self.names[i] for i in index],
            self.thumbnails[index],
            self.labels[index],
            self.values[index],
            self.groups[index],
            {name: cells[index] for name, cells in self.columns.items()},
        )

    def without_columns(self) -> Self:
        return replace(self, columns={})

    @property
    def codes(self) -> np.ndarray:
        """Each picture's class index. Numbers count as one class."""
        return self.values.argmax(1)


@dataclass(frozen=True)
class Survey:
    sample: Sample
    indices: np.ndarray  # of the sample's pictures, among all
    errors: Errors
    note: str  # on the groups, for the user
    cautious_groups: np.ndarray  # with the pictures joined too that may or may not show one thing
    fingerprints: Channels

    def facts(self, pictures: Sequence[Any]) -> dict[str, Any]:
        """For the summary."""
        return {"n_pictures": len(self.indices), "groups": self.note, "skipped": named_errors(pictures, self.errors)}

    def all_groups(self) -> np.ndarray:
        """Of the skipped pictures too, which get -1."""
        groups = np.full(len(self.indices) + len(self.errors), -1)
        groups[self.indices] = self.sample.groups
        return groups


def repeats_among(pictures: Sequence[Any]) -> np.ndarray:
    """For pictures of one class, the first picture of each one's group. An unreadable one is alone."""
    indices, channels, _ = Extraction(extractors_for([])).fitted(pictures).describe(pictures, skip=True)
    firsts = np.arange(len(pictures))
    firsts[indices] = indices[find_repeats(channels, 0 * indices).groups]
    return firsts


def survey(
    extraction: Extraction,
    pictures: Sequence[Any],
    labels: np.ndarray,
    values: np.ndarray,
    groups: Any,
    columns: Columns,
    *,
    find_groups: bool,
    skip: bool,
) -> Survey:
    """It only decides the splits, so the window of ``extraction`` may be fitted to all pictures."""
    given_groups = number_groups(groups, len(pictures))
    require_filled(columns, list(columns), len(pictures))
    batches = extraction.batches(pictures, hold=True)
    light = (batch._replace(channels=batch.channels and copies.fingerprints(batch.channels)) for batch in batches)
    indices, fingerprints, errors = gather(pictures, light, skip=skip)
    n_distinct = len(np.unique(values, axis=0))
    labels, values = labels[indices], values[indices]
    if len(np.unique(values, axis=0)) < min(n_distinct, 2):
        raise_first(pictures, errors)
    names = [name_of(pictures[i], i) for i in indices]
    warn_of_conflicts(fingerprints, labels, names)

    numbers = cautious = given_groups[indices]
    if groups is not None:
        note = f"The {len(set(numbers))} given groups each stay on one side of every split."
    elif not find_groups:
        note = "Repeated shots were not looked for; any would make this estimate too high."
    else:
        numbers, cautious = find_repeats(fingerprints, values.argmax(1))
        found = copies.describe_groups(numbers)
        note = f"{found}; each group stays on one side of every split." if found else "No repeated shots were found."

    # Typed here, so that a column holds numbers in every split or in none.
    cells = {name: typed(cells)[indices] for name, cells in columns.items()}
    sample = Sample([pictures[i] for i in indices], names, THUMBNAILS.of(fingerprints), labels, values, numbers, cells)
    return Survey(sample, indices, errors, note, cautious, fingerprints)
