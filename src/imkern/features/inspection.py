"""The extractors of an inspector: all patches of a picture, or of a changed copy of it."""

import io
import sys
import zlib
from typing import Any

import cv2
import numpy as np
from PIL import Image

from imkern.backbones import DEFAULT_BACKBONE
from imkern.features import patches
from imkern.features.base import Extractor
from imkern.features.deep import Pretrained
from imkern.features.faults import with_fault
from imkern.features.fingerprints import Fingerprints
from imkern.runtime.cache import digest
from imkern.runtime.errors import require_count
from imkern.structures.channels import Channels

SMALLEST_SIZE, LARGEST_SIZE = 56, 8000  # four patches a side; and the area of a 64-megapixel photo
MASKED_LEVEL = 128
NUDGE_DEGREES, NUDGE_PIXELS, NUDGE_NOISE = 3, 10, 3  # about what putting a part down again does; set by hand
JPEG_QUALITY = 90


def _as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


class PatchGrids(Extractor):
    """Hand-made descriptors of each patch.

    Where ``mask`` is False the picture is blanked. ``change`` is "fault", "turn" or "nudge", and ``number`` tells
    one such copy from another.
    """

    _working_size = sys.maxsize

    def __init__(self, *, size: int = 448, mask: Any = None, change: str = "", number: int = 0) -> None:
        self.size = size
        self.mask = mask
        self.change = change
        self.number = number

    def allowed(self, rows: int, columns: int) -> np.ndarray:
        """The patches of which the mask leaves a part to inspect."""
        if self.mask is None:
            return np.ones((rows, columns), bool)
        return cv2.resize(self.mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA) > 0

    def jpeg_of(self, pixels: np.ndarray) -> bytes:
        """The output ``jpeg`` alone: the picture as it is scaled."""
        return _as_jpeg(patches.scaled(pixels, self.size))

    def _check_settings(self) -> None:
        require_count("size", self.size, SMALLEST_SIZE, LARGEST_SIZE)

    def _identity(self) -> str:
        return super()._identity() + ("" if self.mask is None else digest(self.mask))

    def _grids(self, pixels: np.ndarray) -> list[np.ndarray]:
        return [patches.filter_grid(pixels)]

    def _describe(self, pixels: np.ndarray) -> Channels:
        scaled = patches.scaled(pixels, self.size)
        inside = np.ones(scaled.shape[:2], bool)
        if self.mask is not None:
            inside = np.asarray(Image.fromarray(self.mask).resize(scaled.shape[1::-1], Image.Resampling.NEAREST))
        brightness = patches.brightness(scaled[inside][None] if inside.any() else scaled)
        seen = np.where(inside[..., None], patches.evenly_exposed(scaled, brightness), np.uint8(MASKED_LEVEL))
        outputs = {
            "grids": np.array(self._grids(self._changed(seen)), np.float16),
            "shape": np.array(pixels.shape[:2]),
            "brightness": np.array(brightness),
            "jpeg": np.frombuffer(_as_jpeg(scaled), np.uint8),
        }
        return Channels(
            {name: array[None] for name, array in outputs.items()} | {"known": Fingerprints()._describe(seen)}
        )

    def _changed(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        rng = np.random.default_rng(zlib.crc32(pixels.tobytes()) + self.number)
        match self.change:
            case "fault":
                return with_fault(pixels, self.allowed(height // patches.PATCH, width // patches.PATCH), rng)
            case "turn":
                return np.ascontiguousarray(np.rot90(pixels, self.number))
            case "nudge":
                motion = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * NUDGE_DEGREES, 1)
                motion[:, 2] += rng.uniform(-1, 1, 2) * NUDGE_PIXELS
                moved = cv2.warpAffine(pixels, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
                return np.clip(moved + rng.normal(0, NUDGE_NOISE, (height, width, 1)), 0, 255).astype(np.uint8)
        return pixels


class DeepPatchGrids(PatchGrids, Pretrained):
    """A backbone's tokens of unit length: after half of its layers, three quarters, and all."""

    quantise = True

    def __init__(
        self,
        *,
        size: int = 448,
        mask: Any = None,
        change: str = "",
        number: int = 0,
        backbone: str = DEFAULT_BACKBONE,
        revision: str | None = None,
        checksum: str | None = None,
    ) -> None:
        super().__init__(size=size, mask=mask, change=change, number=number)
        self.backbone = backbone
        self.revision = revision
        self.checksum = checksum

    def _grids(self, pixels: np.ndarray) -> list[np.ndarray]:
        backbone = self._backbone()
        depth = backbone.depth
        grids = patches.token_grids(backbone, pixels, [depth // 2, 3 * depth // 4, depth])
        # A convolutional model's layers differ in width.
        width = max(grid.shape[2] for grid in grids)
        grids = [np.pad(grid, ((0, 0), (0, 0), (0, width - grid.shape[2]))) for grid in grids]
        return [grid / np.maximum(np.linalg.norm(grid, axis=2, keepdims=True), 1e-6) for grid in grids]
