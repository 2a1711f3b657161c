"""Whether two arrays of pixels are one picture, apart from its size, its compression, a mirror and quarter turns.

``benchmarks/copies.py`` measures what the settings give. They were chosen on the development halves.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.fft import dctn

COMPARED_SIZE = 1024  # pixels along the longer side, at most
# For brightness and for the two axes of colour, which JPEG keeps at half the resolution and in coarser steps.
BLURS = (1.2, 2.5, 2.5)  # pixels
TOLERANCES = (9.0, 8.0, 8.0)  # levels, in a plain area
CONTRAST_SHARE = 0.2  # of the local contrast, by which the tolerance grows: resampling and JPEG err most at edges
MAX_MEAN_SHIFT = 2.5  # levels, of the whole picture
# Of two pictures of one size.
NOISE_CROP, JPEG_BLOCK = 512, 8  # pixels
ROUNDING = 0.8  # the root mean square of a difference that saving once more can cause
MIN_IMBALANCE = 0.05  # of their fine detail. Two frames stay under 0.01, and compressed copies over 0.1
MIN_FREQUENCY = 4  # of that detail, as the sum of both indices in a block


class Symmetry(NamedTuple):
    is_mirrored: bool
    quarter_turns: int


SYMMETRIES = [Symmetry(is_mirrored, turns) for is_mirrored in (False, True) for turns in range(4)]
IDENTITY = SYMMETRIES[0]


def transformed(pixels: np.ndarray, symmetry: Symmetry) -> np.ndarray:
    return np.rot90(pixels[:, ::-1] if symmetry.is_mirrored else pixels, symmetry.quarter_turns)


def matching_symmetries(one: np.ndarray, other: np.ndarray) -> list[Symmetry]:
    """Those under which ``other`` differs from ``one`` in no place. So one small animal tells two frames apart."""
    is_blank = not cv2.meanStdDev(one)[1].any()  # then its colour is all that it shows
    if np.abs(np.subtract(cv2.mean(one), cv2.mean(other))).max() > (0.5 if is_blank else 2 * MAX_MEAN_SHIFT):
        return []
    return [symmetry for symmetry in SYMMETRIES if _mismatch(one, transformed(other, symmetry)) < 1]


def _mismatch(one: np.ndarray, other: np.ndarray) -> float:
    """The largest difference, as a share of what is tolerated in its place."""
    small, large = sorted((one.shape[:2], other.shape[:2]), key=max)
    if np.abs(np.multiply(large, max(small) / max(large)) - small).max() > 1.5:  # more than rounding: another shape
        return np.inf
    scale = min(1, COMPARED_SIZE / max(small))
    size = max(1, round(scale * small[1])), max(1, round(scale * small[0]))
    worst = 0.0
    for first, second, blur, tolerance in zip(_planes(one, size), _planes(other, size), BLURS, TOLERANCES):
        first, second = cv2.GaussianBlur(first, (0, 0), blur), cv2.GaussianBlur(second, (0, 0), blur)
        difference = first - second
        # The lesser contrast of the two, or a new thing in one picture would excuse itself.
        allowed = tolerance + CONTRAST_SHARE * np.minimum(_local_contrast(first), _local_contrast(second))
        worst = max(worst, float(np.max(np.abs(difference) / allowed)), abs(float(difference.mean())) / MAX_MEAN_SHIFT)
        if worst >= 1:
            break
    return worst


def _planes(pixels: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    resized = cv2.resize(np.ascontiguousarray(pixels), size, interpolation=cv2.INTER_AREA)
    return list(cv2.split(cv2.cvtColor(resized, cv2.COLOR_RGB2YCrCb).astype(np.float32)))


def _local_contrast(plane: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))


def is_made_from(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether one is the other as it lies, resized or compressed."""
    return _mismatch(one, other) < 1 and not _are_two_exposures(one, other)


def _are_two_exposures(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether each of two pictures of one still scene has sensor noise of its own.

    Two frames of one camera differ, but have the same energy at each spatial frequency. Compression takes energy from
    some frequencies and adds it to others, by about as much as it changes the picture.
    """
    if one.shape != other.shape or min(one.shape[:2]) < JPEG_BLOCK:
        return False
    first, second = _block_spectra(one), _block_spectra(other)
    if np.sqrt(np.square(first - second).mean()) < ROUNDING:
        return False
    gain = (first[:, 0, 0].mean() + 1) / (second[:, 0, 0].mean() + 1)  # the light may have changed a little
    return _imbalance(first, gain * second) < MIN_IMBALANCE


def _imbalance(first: np.ndarray, second: np.ndarray) -> float:
    """By how much the energies of the fine frequencies differ, as a share of the energy of the difference."""
    is_fine = np.add(*np.indices(first.shape[1:])) >= MIN_FREQUENCY
    first, second = first[:, is_fine], second[:, is_fine]
    # Plain blocks count most, since the scene's own detail hides the noise.
    weights = 1 / (np.mean(first**2 + second**2, axis=1, keepdims=True) + 1)
    gains = weights * (first**2 - second**2)
    chance = 2 * gains.std(0) / np.sqrt(len(gains))  # two standard errors
    beyond_chance = np.maximum(np.abs(gains.mean(0)) - chance, 0)
    return float(beyond_chance.sum() / (np.mean(weights * (first - second) ** 2, axis=0).sum() + 1e-9))


def _block_spectra(pixels: np.ndarray) -> np.ndarray:
    """``(blocks, 8, 8)``: the cosine transform of the middle of the picture, on the grid of JPEG."""
    spans = []
    for side in pixels.shape[:2]:
        n_blocks = min(side, NOISE_CROP) // JPEG_BLOCK
        start = (side // JPEG_BLOCK - n_blocks) // 2 * JPEG_BLOCK
        spans.append(slice(start, start + n_blocks * JPEG_BLOCK))
    grey = cv2.cvtColor(pixels[*spans].astype(np.float32), cv2.COLOR_RGB2GRAY)
    blocks = grey.reshape(len(grey) // JPEG_BLOCK, JPEG_BLOCK, -1, JPEG_BLOCK).swapaxes(1, 2)
    return dctn(blocks.reshape(-1, JPEG_BLOCK, JPEG_BLOCK), axes=(1, 2), norm="ortho")
