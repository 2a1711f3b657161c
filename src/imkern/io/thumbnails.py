"""A picture as a small JPEG: enough to show it, and to know it again."""

import io

import numpy as np
from PIL import Image

from imkern.io.pictures import shrink

THUMBNAIL_SIZE, THUMBNAIL_QUALITY = 160, 80  # set by hand; stored models and labels depend on them


def thumbnail_of(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    shrink(Image.fromarray(pixels), THUMBNAIL_SIZE).save(file, "JPEG", quality=THUMBNAIL_QUALITY)
    return file.getvalue()


def open_thumbnail(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data), formats=["JPEG"]).convert("RGB"))
