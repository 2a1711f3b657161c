"""`predict --maps`: an inspector's heat maps, in the same sub-folders as their pictures."""

import os
from pathlib import Path
from typing import Any

from imkern.io.drawings import is_drawing
from imkern.io.file_names import folded, harmless, numbered
from imkern.io.pictures import fetch, to_pixels
from imkern.runtime.files import common_parts, replacing, require_outside


class MapWriter:
    def __init__(self, inspector: Any, folder: Path, sources: list[Path], pictures: list[str]) -> None:
        """The maps' paths count from the common folder of the sources. With no pictures yet, from the working one."""
        require_outside(folder, sources)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._reading = inspector._trained.looker.reading.as_configured()
        starts = [*filter(Path.is_dir, sources), *(Path(picture).parent for picture in pictures)] or [Path()]
        self._root = common_parts(map(_parts, starts))
        self._inputs = {folded(os.path.realpath(picture)) for picture in pictures}
        self._owners: dict[str, str] = {}  # the picture of each map of this run
        self.written: dict[str, str] = {}  # the map of each picture

    def __call__(self, said: Any, heat: Any) -> None:
        from imkern.report.inspection import LARGEST_MAP, map_png

        target = self._target(said.path)
        self.written[said.path] = str(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, durable=False) as file:
            file.write(map_png(to_pixels(fetch(said.path), self._reading, LARGEST_MAP)[0], heat, said.threshold))

    def _target(self, picture: str) -> Path:
        """NAME.map.png. If that is taken, NAME.EXT.map.png, and then with a number."""
        *folders, name = _parts(picture)
        below_root = folders[len(common_parts([folders, self._root])) :]
        folder = self._folder.joinpath(*map(harmless, below_root))
        names = numbered(harmless(name))
        target = folder / f"{harmless(Path(name).stem)}.map.png"
        while not self._claim(target, os.path.abspath(picture)):
            target = folder / f"{next(names)}.map.png"
        return target

    def _claim(self, target: Path, picture: str) -> bool:
        """Only a map of an earlier run is overwritten."""
        key = folded(os.path.realpath(target))
        is_free = key not in self._inputs and (not os.path.lexists(target) or is_drawing(target))
        return is_free and self._owners.setdefault(key, picture) == picture


def _parts(path: str | Path) -> list[str]:
    return list(Path(os.path.abspath(path)).parts)
