"""The plain arrays of a fitted inspector, and what they make of one picture."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from scipy import ndimage

from imkern.features.fingerprints import blank_fingerprints
from imkern.models.inspection.arrangement import Arrangement
from imkern.models.inspection.looks import Look, Looker
from imkern.models.inspection.surface import Blend, Surface, worst
from imkern.models.training_files import TrainingFiles

GOOD, DEFECT = "good", "defect"
N_WORST_REGIONS = 4  # about the area of a part that is a sixth of the picture across
BOX_LEVEL = 0.7  # the box holds the connected patches above this share of the worst; set by eye
MAP_BLUR = 0.6  # patches; chosen by the pixel AUROC on the development halves


class Measures(NamedTuple):
    surface: np.ndarray  # (rules + 1, allowed patches)
    arrangement: np.ndarray  # (2, rows, columns)
    is_shifted: bool  # as a whole
    allowed: np.ndarray

    @classmethod
    def of(cls, look: Look, surface: Surface, arrangement: Arrangement) -> "Measures":
        return cls(surface.measure(look.patches()), *arrangement.measure(look), look.allowed)

    def arrangement_scores(self) -> np.ndarray:
        return worst(self.arrangement.reshape(2, -1), N_WORST_REGIONS)


class Oddness(NamedTuple):
    score: float
    heat: np.ndarray  # (rows, columns), on the score's scale
    level: float  # of the picture's typical patch, which a fault hardly moves

    @classmethod
    def of(cls, measures: Measures, blend: Blend, all_scales: np.ndarray) -> "Oddness":
        """The worse of the two kinds of fault."""
        patches, arrangement_scales = blend(measures.surface), all_scales[int(measures.is_shifted)]
        score = max(worst(patches), *measures.arrangement_scores() / arrangement_scales)
        heat = np.zeros(measures.allowed.shape, np.float32)
        heat[measures.allowed] = patches
        # Every picture's regions misfit a little, so they show only as far as they would decide.
        misfits = (measures.arrangement / arrangement_scales[:, None, None]).max(0).astype(np.float32)
        misfits = cv2.resize(np.minimum(misfits, misfits**3), heat.shape[::-1])
        heat = np.where(misfits > BOX_LEVEL**3, np.maximum(heat, misfits), heat)
        return cls(float(score), heat * measures.allowed, float(np.median(patches)))

    def worst_place(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        peak = np.unravel_index(self.heat.argmax(), self.heat.shape)
        level = min(BOX_LEVEL * self.heat[peak], self.heat[peak])
        blobs, _ = ndimage.label(self.heat >= level, np.ones((3, 3)))
        rows, columns = ndimage.find_objects(blobs)[blobs[peak] - 1]
        return rows, columns

    def box(self, height: int, width: int) -> tuple[int, int, int, int]:
        """The worst place as x, y, width and height, in a picture of that size."""
        (top, bottom), (left, right) = (
            (span.start * pixels // patches, -(-span.stop * pixels // patches))
            for span, patches, pixels in zip(self.worst_place(), self.heat.shape, (height, width))
        )
        return left, top, right - left, bottom - top


def at_pixels(heat: np.ndarray, height: int, width: int) -> np.ndarray:
    """Smoothed, but with its peak as high as before, so that a small fault does not fade."""
    smooth = cv2.resize(cv2.GaussianBlur(heat, (0, 0), MAP_BLUR), (width, height))
    return np.maximum(smooth, cv2.resize(heat, (width, height)))


@dataclass(frozen=True)
class TrainedInspector:
    looker: Looker
    surface: Surface
    arrangement: Arrangement
    blend: Blend
    # (2, 2): the misfits that count as much as a typical good picture's worst patches; in place, and when shifted.
    arrangement_scales: np.ndarray
    threshold: float
    promised_rate: float | None  # of false rejects
    # Of the good pictures, by which a batch is seen to have drifted.
    highest_level: float
    brightness_range: list[float]
    # The good pictures of the arrangement, which explanations show.
    names: list[str]
    jpegs: list[np.ndarray]
    good_digests: np.ndarray | None = None  # of all good pictures' JPEGs, by which a test knows them
    files: TrainingFiles | None = None  # of those with names, once the inspector has been loaded

    def label(self, score: float) -> str:
        return DEFECT if score > self.threshold else GOOD

    def held_thumbnails(self) -> list[bytes]:
        return [jpeg.tobytes() for jpeg in self.jpegs]

    def thumbnail(self, position: int) -> bytes:
        """Of a good picture. It is grey if neither the inspector nor this machine has the picture."""
        from_file = self.files and self.files.thumbnail(position, self.looker.jpeg_of)
        return from_file or self.jpegs[position].tobytes()

    def with_pictures(self) -> Self:
        """With all that this machine has, if the inspector's file left them out."""
        return replace(self, jpegs=[np.frombuffer(self.thumbnail(j), np.uint8) for j in range(len(self.jpegs))])

    def with_extractors(self, extractors: dict[str, Any]) -> Self:
        return replace(self, looker=replace(self.looker, extractors=extractors))

    def without_pictures(self) -> Self:
        (grey,) = blank_fingerprints(1).at("thumbnail")
        return replace(self, jpegs=[np.frombuffer(grey, np.uint8)] * len(self.jpegs))

    def judge(self, look: Look) -> Oddness:
        return Oddness.of(Measures.of(look, self.surface, self.arrangement), self.blend, self.arrangement_scales)
