"""Telling a model's guesses from a person's labels, in the tables and the sorted folders that imkern writes."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from imkern.io.file_names import folded
from imkern.io.sort_record import DOUBTFUL, MODEL, RECORD, SortRecord
from imkern.io.tables import Table

DECIDED_BY, GUESS = "decided_by", "guess"

TO_CONFIRM_ROWS = f"To confirm a guess, write user in its column {DECIDED_BY}; to correct it, change its label"
TO_CONFIRM_FILES = (
    f"To correct a guess, move the file to its class's folder; that confirms one from {DOUBTFUL} too. "
    "If you have checked them all, add --guesses-checked"
)

# A model fills one of these for each guess. A table with needs_review and one of them is a model's.
_FIGURES = ("confidence", "nearest", "score")


def guessed_rows(table: Table, label_column: str | None) -> list[bool]:
    """Whether each row's label is a model's guess that nobody has confirmed or corrected."""
    columns, no_cells = table.columns, [""] * len(table.rows)
    figures = [columns[name] for name in _FIGURES if name in columns]
    is_from_a_model = DECIDED_BY in columns or ("needs_review" in columns and figures)
    if label_column not in ("label", GUESS) or not is_from_a_model:
        return [False] * len(table.rows)

    def is_guess(label: str, decider: str, guess: str, *own_figures: str) -> bool:
        is_corrected = guess and label.casefold() != guess.casefold()
        is_by_model = decider.casefold() == MODEL if decider else any(own_figures)
        return bool(label and is_by_model and not is_corrected)

    deciders, guesses = columns.get(DECIDED_BY, no_cells), columns.get(GUESS, no_cells)
    return list(map(is_guess, columns[label_column], deciders, guesses, *figures))


def guessed_files(pictures: Sequence[str | Path], *, were_checked: bool) -> list[bool]:
    """Whether each lies in a folder only because a model put it there. One that waits for review always does."""

    @cache
    def record_above(folder: Path) -> SortRecord | None:
        if (folder / RECORD).is_file():
            return SortRecord(folder)
        return record_above(folder.parent) if folder.parent != folder else None

    def is_guess(picture: Path) -> bool:
        if DOUBTFUL in (folded(folder.name) for folder in picture.parents[:2]):
            return True
        record = None if were_checked else record_above(picture.parent)
        return bool(record and record.is_guess(picture))

    return [is_guess(Path(os.path.abspath(picture))) for picture in pictures]


def count_guesses(source: Path, n: int) -> str:
    """For a message."""
    if source.is_dir():
        counted = "1 picture was" if n == 1 else f"{n} pictures were"
        return f"{counted} sorted by a model, whose guesses are no labels. {TO_CONFIRM_FILES}"
    counted = "1 row holds" if n == 1 else f"{n} rows hold"
    return f"{counted} a model's guess, which is no label. {TO_CONFIRM_ROWS}"
