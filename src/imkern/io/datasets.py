"""Which pictures there are, and their labels: from a folder of class folders or from a table."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from imkern.io import tables
from imkern.io.folders import composed, count_skipped, is_picture, search, split_parts, subfolders, visible
from imkern.runtime import InputError, require, warn
from imkern.runtime.files import PathLike

_LAYOUT = "Expected one sub-folder of pictures per class, such as {0}/cats/1.jpg and {0}/dogs/1.jpg, or a CSV table"


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labelled pictures in a fixed order.

    Attributes
    ----------
    paths : list of str
        The n labelled pictures.
    labels : ndarray of shape (n,)
        Their classes as text, or their targets as floats.
    groups : ndarray of shape (n,) or None
        The table's column ``group``. None if there is none, or it is empty.
    columns : dict of str to ndarray of shape (n,)
        The further columns that were asked for, each as floats or as text.
    unlabelled : list of str
        The pictures whose label the table leaves empty.

    See Also
    --------
    read_dataset : Returns this.
    """

    paths: list[str]
    labels: np.ndarray
    groups: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    unlabelled: list[str] = field(default_factory=list)


def read_dataset(path: PathLike, *, numeric: bool = False, columns: Sequence[str] = ()) -> Dataset:
    """Read a folder of class folders, or a CSV table with ``path``, ``label`` and optionally ``group``.

    The pictures are listed, not opened.

    Parameters
    ----------
    path : str or path-like
        The folder or the table. A table's paths count from its own folder.
    numeric : bool, default=False
        Whether the labels are numbers. It needs a table.
    columns : sequence of str, default=()
        Further columns of the table to keep.

    Returns
    -------
    Dataset
        The paths and their labels.

    See Also
    --------
    find_pictures : List pictures without labels.
    """
    source = Path(path)
    found = read_labelled(source, numeric=numeric, columns=dict.fromkeys(columns))
    remedy = f". {_LAYOUT.format(source)}" if source.is_dir() else "; the label column needs at least two"
    require(len(set(found.labels)) > 1, f"{source}: only one class, {found.labels.item(0)!r}{remedy}")
    return found


def read_labelled(source: Path, *, numeric: bool = False, columns: Mapping[str, bool | None] | None = None) -> Dataset:
    """As ``read_dataset``, but one class is enough. ``columns`` say whether each holds numbers, where that is known."""
    require(source.exists(), f"{source}: no such folder or file")
    if source.is_dir():
        require(not numeric and not columns, f"{source} is a folder, but numeric labels and columns need a CSV table")
        return _from_folder(source)
    require(not is_picture(source), f"{source} is one picture. {_LAYOUT.format('photos')}")
    return _from_table(tables.read_table(source, ("path", "label")), numeric, columns or {})


def find_pictures(*places: PathLike) -> list[str]:
    """List the pictures in files, folders and tables.

    Parameters
    ----------
    *places : str or path-like
        A folder gives the pictures anywhere under it, sorted by name, without hidden files. A CSV table gives its
        column ``path``. Any other path is passed on as it is.

    Returns
    -------
    list of str
        The paths, in the order of ``places``.

    See Also
    --------
    read_dataset : List pictures with their labels.
    """
    found: list[str] = []
    for place in map(Path, places):
        if place.is_dir():
            pictures, others = search(place)
            require(pictures, f"{place}: no pictures in this folder or below it")
            count_skipped(place, others, [])
            found += pictures
        else:
            found += _paths(tables.read_table(place, ("path",))) if is_table(place) else [str(place)]
    return found


def read_labels(file: Path) -> dict[str, str]:
    """The label of each picture that has one in a table, however few classes there are."""
    table = tables.read_table(file, ("path", "label"))
    return {path: label for path, label in zip(_paths(table), table.columns["label"]) if label}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and path.is_file()


def read_columns(file: Path, numeric: Mapping[str, bool]) -> tuple[list[str], dict[str, np.ndarray]]:
    """The pictures that a table lists, and the named columns: as numbers or as text."""
    table = tables.read_table(file, ("path",))
    return _paths(table), {name: _column(table, name, as_numbers) for name, as_numbers in numeric.items()}


def _from_folder(folder: Path) -> Dataset:
    if parts := split_parts(folder):
        training = next((part for part in parts if part.name.lower().startswith("train")), parts[0])
        names = " and ".join(f"{part.name}/" for part in parts)
        raise InputError(f"{folder} is split into {names}, which are not classes; give one of them, such as {training}")
    paths, labels, empty = [], [], []
    skipped = [entry for entry in visible(folder) if not entry.is_dir()]
    for entry in subfolders(folder):
        pictures, others = search(entry, folder)
        paths += pictures
        labels += [composed(entry.name)] * len(pictures)
        skipped += others
        if not pictures:
            empty.append(entry)
    require(paths, f"{folder}: no pictures in class folders. {_LAYOUT.format(folder)}")
    count_skipped(folder, skipped, empty)
    return Dataset(paths=paths, labels=np.array(labels))


def _paths(table: tables.Table) -> list[str]:
    require(table.rows, f"{table.file}: no pictures are listed below the header")
    paths = []
    for index, cell in enumerate(table.columns["path"]):
        require(cell and "\0" not in cell, f"{table.place(index)}: there is no path")
        forward = cell.replace("\\", "/")
        spellings = [table.file.parent / s for s in (cell, composed(forward), unicodedata.normalize("NFD", forward))]
        paths.append(str(next(filter(os.path.exists, spellings), table.file.parent / forward)))
    return paths


def _column(table: tables.Table, name: str, numeric: bool | None = None) -> np.ndarray:
    """By default numbers if half of the filled cells are, so that a stray word is named; else categories."""
    key = tables.column_name(name)
    require(key in table.columns, f"{table.file}: no column {name!r}; it has {', '.join(table.columns)}")
    require(key not in ("path", "label"), f"{name!r} cannot be an extra column")
    cells = table.columns[key]
    if numeric is None:
        is_code = any(len(cell) > 1 and cell[0] == "0" and cell.isdigit() for cell in cells)
        filled = list(filter(None, cells))
        numeric = not is_code and 2 * sum(map(tables.is_number, filled)) >= len(filled)
    return tables.numbers(table, key) if numeric else np.array(cells)


def _from_table(table: tables.Table, numeric: bool, columns: Mapping[str, bool | None]) -> Dataset:
    paths = np.array(_paths(table))
    names = np.array([composed(cell) for cell in table.columns["label"]])
    labelled = names != ""
    require(labelled.any(), f"{table.file}: the label column is empty")
    labels = (tables.numbers(table, "label") if numeric else names)[labelled]
    distinct = sorted(set(names[labelled].tolist()))
    for one, other in pairwise(sorted(distinct, key=str.casefold)):
        if one.casefold() == other.casefold() and not numeric:
            warn(f"{table.place(names.tolist().index(other))}: the labels {one!r} and {other!r} count as two classes")
    groups = np.array(table.columns.get("group", [""] * len(paths)))[labelled]
    return Dataset(
        paths=paths[labelled].tolist(),
        labels=labels,
        groups=groups if (groups != "").any() else None,
        columns={name: _column(table, name, as_numbers)[labelled] for name, as_numbers in columns.items()},
        unlabelled=paths[~labelled].tolist(),
    )
