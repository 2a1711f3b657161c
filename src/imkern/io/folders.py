"""What a folder holds: its pictures, its class folders, or parts for training and testing."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from imkern.runtime import warn

EXTENSIONS = frozenset(
    "." + name
    for name in "jpg jpeg jpe jfif png tif tiff webp avif heic heif bmp gif ppm pgm pbm pnm jp2".split()  # noqa: SIM905
)
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}
_TRAINING_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "eval", "val", "valid", "validation", "dev")  # the most fit for a test first


class Split(NamedTuple):
    train: Path
    test: Path | None  # None if no other part has class folders


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS


def composed(name: str) -> str:
    """macOS spells an accented letter as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", name)


def visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if entry.name[0] != "." and entry.name.lower() not in _LITTER)
    return sorted(entries, key=lambda entry: (composed(entry.name), entry.name))


def subfolders(folder: Path) -> list[Path]:
    """A link to this folder, or to one above it, is none."""
    here = folder.resolve()
    return [entry for entry in visible(folder) if entry.is_dir() and not here.is_relative_to(entry.resolve())]


def search(folder: Path, *ignored: Path) -> tuple[list[str], list[Path]]:
    """The pictures at every depth, and the other files."""
    files = list(_walk(folder, {path.resolve() for path in ignored}))
    return [str(file) for file in files if is_picture(file)], [file for file in files if not is_picture(file)]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    here = folder.resolve()
    seen.add(here)
    for entry in visible(folder):
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in seen and entry.resolve() not in here.parents:
            yield from _walk(entry, seen)


def count_skipped(folder: Path, files: list[Path], empty: list[Path]) -> None:
    counts = []
    for noun, paths in (("other file", files), ("empty class folder", empty)):
        if paths:
            plural = "s" if len(paths) > 1 else ""
            counts.append(f"{len(paths)} {noun}{plural} (such as {paths[0].name})")
    if counts:
        warn(f"{folder}: skipped {' and '.join(counts)}")


def split_parts(folder: Path) -> list[Path]:
    """The sub-folders that are named like parts of a split, if there are two or more."""
    parts = [entry for entry in subfolders(folder) if entry.name.lower() in _TRAINING_NAMES + _TEST_NAMES]
    return parts if len(parts) > 1 else []


def find_split(place: Path) -> Split | None:
    parts = {part.name.lower(): part for part in split_parts(place)} if place.is_dir() else {}
    train = next((parts[name] for name in _TRAINING_NAMES if name in parts), None)
    test = next((parts[name] for name in _TEST_NAMES if name in parts and subfolders(parts[name])), None)
    return Split(train, test) if train else None
