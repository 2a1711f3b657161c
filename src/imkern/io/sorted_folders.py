"""Copying or linking pictures into one folder per class. No file is ever moved, changed or overwritten."""

import filecmp
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from imkern.runtime import require
from imkern.runtime.files import PathLike, real

DOUBTFUL = "_needs_review"
LONGEST_STEM = 200  # bytes, which leaves room for a number and an extension within a file system's 255

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def harmless(name: str) -> str:
    """One visible part of a path, on every system."""
    name = _UNSAFE.sub("_", name)
    while len(os.fsencode(name)) > LONGEST_STEM:
        name = name[:-1]
    name = re.sub(r"^[. ]|[. ]$", "_", name)
    return f"_{name}" if not name or _DEVICE.match(name) else name


def require_outside(folder: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        is_inside = real(folder).is_relative_to(real(source))
        require(not is_inside, f"cannot write into {folder}: it lies in {source}, whose pictures it would double")


class SortedFolders:
    """``root/CLASS``, and ``root/_needs_review/CLASS`` for the doubtful pictures."""

    def __init__(
        self, root: PathLike, classes: Iterable[object], *, link: bool = False, sources: Iterable[Path] = ()
    ) -> None:
        """``sources`` are the places that the pictures come from."""
        self.root = Path(root)
        self.link = link
        require_outside(self.root, sources)
        existing = next(folder for folder in (self.root, *self.root.absolute().parents) if os.path.lexists(folder))
        require(existing.is_dir(), f"cannot sort into {root}: {existing} is no folder")
        require(os.access(existing, os.W_OK), f"cannot sort into {root}: no permission")
        self._folders = _folder_names([str(label) for label in classes])
        self._placed: dict[Path, Path] = {}  # the source of each file that this run has made or found

    @property
    def n_placed(self) -> int:
        return len(self._placed)

    def add(self, picture: PathLike, label: object, *, doubtful: bool) -> Path:
        """Where the picture is now, too. One that an earlier run has put there is not added again."""
        source = Path(picture)
        folder = (self.root / DOUBTFUL if doubtful else self.root) / self._folders[str(label)]
        folder.mkdir(parents=True, exist_ok=True)
        for stem in numbered(harmless(source.stem)):
            target = folder / f"{stem}{_UNSAFE.sub('_', source.suffix)}"
            if self._placed.get(target, source) == source and self._put(source, target):
                self._placed[target] = source
                break
        return target

    def _put(self, source: Path, target: Path) -> bool:
        """False if another file has that name."""
        try:
            if self.link:
                target.symlink_to(real(source))
            else:
                _copy_to_new_file(source, target)
        except FileExistsError:
            return target.is_file() and filecmp.cmp(source, target, shallow=False)
        return True


def _copy_to_new_file(source: Path, target: Path) -> None:
    with open(source, "rb") as original, open(target, "xb") as copy:
        try:
            shutil.copyfileobj(original, copy)
            copy.flush()
        except BaseException:
            target.unlink()
            raise
    with suppress(OSError):  # some file systems keep no times or permissions
        shutil.copystat(source, target)


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({number})" for number in count(2))


def _folder_names(classes: list[str]) -> dict[str, str]:
    """Distinct also where a file system ignores case and Unicode form."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    taken = {DOUBTFUL}
    names = {}
    for label in sorted(classes, key=lambda label: (harmless(label) != label, label)):
        names[label] = next(name for name in numbered(harmless(label)) if folded(name) not in taken)
        taken.add(folded(names[label]))
    return names
