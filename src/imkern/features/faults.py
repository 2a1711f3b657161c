"""Made-up faults, which tell what a way of looking can see on these parts, with no real defect at hand."""

import cv2
import numpy as np

from imkern.features.patches import PATCH

# All were set by eye, to be small and faint, since any rule finds a gross fault. Lengths are in patches.
RADII, SCRATCH_LENGTHS, OPACITIES = (0.4, 1.6), (2, 6), (0.35, 0.9)
SMOOTHING = 0.8  # pixels, so that a fault's edge is no sharper than a photo's


def with_fault(pixels: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A scratch, a stain, or a piece from elsewhere, on one of the ``(rows, columns)`` allowed patches."""
    rows, columns = allowed.shape
    # More likely on what stands out from the picture's border, which is mostly background.
    colours = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    border = np.median(np.vstack([colours[0], colours[-1], colours[:, 0], colours[:, -1]]), axis=0)
    chances = ((np.linalg.norm(colours - border, axis=2) + 10) * allowed).ravel().astype(np.float64)
    row, column = np.unravel_index(rng.choice(chances.size, p=chances / chances.sum()), allowed.shape)
    centre = (np.array([column, row]) + rng.random(2)) * PATCH

    shape = np.zeros(pixels.shape[:2], np.float32)
    kind = rng.choice(["scratch", "stain", "piece"])
    if kind == "scratch":
        steps = rng.normal(size=2) + 0.5 * rng.normal(size=(4, 2))
        steps *= rng.uniform(*SCRATCH_LENGTHS) * PATCH / np.linalg.norm(steps, axis=1).sum()
        line = centre + np.cumsum(np.vstack([-steps[:2].sum(0), steps]), axis=0)
        cv2.polylines(shape, [line.astype(np.int32)], isClosed=False, color=1, thickness=int(rng.integers(1, 4)))
    else:
        angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
        radii = rng.uniform(*RADII) * PATCH * rng.uniform(0.6, 1.2, (7, 1))
        cv2.fillPoly(shape, [(centre + radii * np.c_[np.cos(angles), np.sin(angles)]).astype(np.int32)], color=1)

    if kind == "piece":
        paint, opacity = np.roll(pixels, rng.integers(2 * PATCH, 6 * PATCH, 2), (0, 1)), 1.0
    else:
        is_dark = colours[row, column].mean() < rng.uniform(40, 140)
        paint, opacity = np.full_like(pixels, 255 * is_dark), rng.uniform(*OPACITIES)
    alpha = opacity * cv2.GaussianBlur(shape, (0, 0), SMOOTHING)[..., None]
    return np.rint((1 - alpha) * pixels + alpha * paint).astype(np.uint8)
