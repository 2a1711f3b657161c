"""Pictures as an inspector sees them: one at a time, since all patches of a large one take tens of megabytes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from imkern.backbones import locate
from imkern.features.deep import backbone_name
from imkern.features.describing import describe
from imkern.features.inspection import LARGEST_SIZE, DeepPatchGrids, PatchGrids
from imkern.io.pictures import WORKING_SIZE, Reading, fetch, fit_reading, read_pixels, to_pixels
from imkern.pipeline.channels import TOKENS
from imkern.runtime import InputError, require
from imkern.structures.channels import unpack
from imkern.structures.ragged import under

USUAL_SIZE = 448  # as in the literature on this backbone; a picture is then one tile
MOST_SHRINKAGE = 2.5  # by default, so that a fault of 12 pixels keeps about five
SMALLEST_FAULT = 4  # pixels after scaling, at good contrast; see `benchmarks/inspection.py detail`
N_MEASURED = 5  # good pictures whose size is looked at


class Look(NamedTuple):
    grids: np.ndarray  # (layers, rows, columns, d), float16
    allowed: np.ndarray  # (rows, columns): the patches to inspect
    shape: tuple[int, int]  # the picture's own height and width
    brightness: float
    fingerprints: Any  # by which repeated shots are told
    jpeg: bytes  # of the picture as it was scaled

    def patches(self) -> np.ndarray:
        """``(layers, allowed patches, d)``."""
        return self.grids[:, self.allowed].astype(np.float32)


@dataclass(frozen=True)
class Looker:
    extractors: dict[str, PatchGrids]  # just one
    reading: Reading
    side: float  # of a square with the area of a typical good picture

    @classmethod
    def of(cls, good: Sequence[Any], *, deep: bool, backbone: str | None, size: int | None, mask: Any) -> Self:
        reading = fit_reading(good)
        side = _typical_side(good, reading)
        if size is None:
            size = int(np.clip(side / MOST_SHRINKAGE, USUAL_SIZE, LARGEST_SIZE))
        settings: dict[str, Any] = {"size": size, "mask": None if mask is None else read_mask(mask)}
        if not deep:
            return cls({"patches": PatchGrids(**settings)}, reading, side)
        weights = locate(name := backbone_name(backbone), None)
        extractor = DeepPatchGrids(**settings, backbone=name, revision=weights.revision, checksum=weights.checksum)
        return cls({TOKENS: extractor}, reading, side)

    @property
    def extractor(self) -> PatchGrids:
        (only,) = self.extractors.values()
        return only

    @property
    def smallest_fault(self) -> int:
        """In a typical good picture's own pixels."""
        return int(np.ceil(SMALLEST_FAULT * self.side / self.extractor.size))

    def changed(self, change: str, number: int = 0) -> Self:
        """One that looks at changed copies."""
        changed = {name: clone(one).set_params(change=change, number=number) for name, one in self.extractors.items()}
        return replace(self, extractors=changed)

    def look_at(self, pictures: Sequence[Any]) -> Iterator[Look | str]:
        """For each picture in turn, its look, or the reason why it cannot be read."""
        for arrays in describe(pictures, self.extractors, self.reading):
            if isinstance(arrays, str):
                yield arrays
                continue
            (name,) = self.extractors
            own = {key: arrays[f"{name}/{key}/vectors"][0] for key in ("grids", "shape", "brightness", "jpeg")}
            fingerprints = unpack(under(f"{name}/known", arrays))
            allowed = self.extractor.allowed(*own["grids"].shape[1:3])
            shape = tuple(own["shape"].tolist())
            yield Look(own["grids"], allowed, shape, float(own["brightness"]), fingerprints, own["jpeg"].tobytes())

    def jpeg_of(self, picture: Any) -> bytes:
        """That of its look, without extracting features."""
        return self.extractor.jpeg_of(to_pixels(fetch(picture), self.reading, PatchGrids._working_size)[0])

    def look_at_readable(self, pictures: Sequence[Any]) -> Iterator[Look]:
        """For pictures that have been read before."""
        for look in self.look_at(pictures):
            if isinstance(look, str):
                raise InputError(f"a picture could be read at first, but no longer: {look}")
            yield look


def read_mask(mask: Any) -> np.ndarray:
    """True where it is nearer to its brightest than to black."""
    levels = read_pixels(mask, WORKING_SIZE).max(2)
    require(levels.any(), "the mask is all black, which leaves nothing to inspect; paint the area to inspect white")
    return levels > levels.max() / 2


def _typical_side(pictures: Sequence[Any], reading: Reading) -> float:
    sides: list[float] = []
    for picture in pictures:
        with suppress(InputError):  # an unreadable picture is named when it is described
            height, width, _ = to_pixels(fetch(picture), reading, PatchGrids._working_size)[0].shape
            sides.append((height * width) ** 0.5)
        if len(sides) == N_MEASURED:
            break
    return float(np.median(sides or [USUAL_SIZE]))
