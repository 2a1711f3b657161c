"""What a model keeps of a picture beside its features: enough to show it, and to know it again."""

import io

import cv2
import numpy as np
from PIL import Image

from imkern.features.base import Extractor, shrunk
from imkern.structures.blobs import Blobs
from imkern.structures.channels import Channels

THUMBNAIL_SIZE = 160


class Likeness(Extractor):
    """The channels ``thumbnail``, a JPEG, and ``layout``, a unit vector that exposure barely changes."""

    def _describe(self, pixels: np.ndarray) -> Channels:
        small, file = shrunk(pixels, THUMBNAIL_SIZE), io.BytesIO()
        Image.fromarray(small).save(file, "JPEG", quality=80)
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        logs = np.log(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA) + 10)
        # The margin goes, since repeated shots are framed a little differently.
        detail = (logs - cv2.GaussianBlur(logs, (0, 0), 2))[3:-3, 3:-3].ravel()
        layout = np.tanh(detail / (2 * np.abs(detail).mean() + 1e-4))
        layout -= layout.mean()
        return Channels(
            {"thumbnail": Blobs.of(file.getvalue()), "layout": layout[None] / max(np.linalg.norm(layout), 1)}
        )


def open_thumbnail(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data), formats=["JPEG"]).convert("RGB"))
