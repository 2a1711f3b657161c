"""From a picture to regions: a Lab gradient, its watershed, and merging."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from imkern.features.merging import cut, merge_order
from imkern.runtime.compiler import compiled

# Chosen on the development half of the BSDS photos.
EDGE_SCALE = 1.0  # the edge filters' width, in pixels
EDGE_WEIGHT = 2.0  # of a boundary's gradient against the difference in mean colour, when merging

_ELONGATION = 1.5  # the edge filters' length over their width; set by hand


class Stages(NamedTuple):
    """A picture's gradient, the basin of each pixel, and the order in which the basins merge."""

    gradient: np.ndarray
    basins: np.ndarray
    order: np.ndarray

    def regions(self, n_regions: int) -> np.ndarray:
        return cut(self.order, int(self.basins.max()) + 1, n_regions)[self.basins]


def to_lab(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def to_even_lab(pixels: np.ndarray, lightness_unit: float, chroma_knee: float) -> np.ndarray:
    """Lab in which pale tints lie as far apart as vivid colours: a and b are logarithmic beyond the knee."""
    lab = to_lab(pixels)
    return np.dstack([lab[..., 0] / lightness_unit, np.arcsinh(lab[..., 1:] / chroma_knee)])


@cache
def _edge_filters() -> list[np.ndarray]:
    """First derivatives of a Gaussian that is stretched along the edge, in four directions."""
    y, x = np.mgrid[-3:4, -3:4] / EDGE_SCALE
    filters = []
    for angle in np.arange(4) * np.pi / 4:
        across = x * np.cos(angle) + y * np.sin(angle)
        along = y * np.cos(angle) - x * np.sin(angle)
        weights = across * np.exp(-(across**2 + (along / _ELONGATION) ** 2) / 2)
        filters.append((2 * weights / np.abs(weights).sum()).astype(np.float32))
    return filters


def oriented_gradient(lab: np.ndarray) -> np.ndarray:
    """The colour difference across the best-fitting direction of edge."""
    responses = (cv2.filter2D(lab, -1, weights) for weights in _edge_filters())
    sum_of_channels = np.ones((1, 3), np.float32)
    energies = [cv2.transform(response * response, sum_of_channels) for response in responses]
    return np.sqrt(np.maximum.reduce(energies))


def segment(pixels: np.ndarray) -> Stages:
    lab = to_lab(pixels)
    gradient = oriented_gradient(lab)
    basins, count = watershed(gradient)
    sizes = np.bincount(basins.ravel(), minlength=count)
    sums = np.column_stack([np.bincount(basins.ravel(), channel, count) for channel in lab.reshape(-1, 3).T])
    near, far = boundary_pixels(basins)
    pairs = np.column_stack([basins.ravel()[near], basins.ravel()[far]])
    strengths = EDGE_WEIGHT * np.maximum(gradient.ravel()[near], gradient.ravel()[far])
    return Stages(gradient, basins, merge_order(sizes, sums / sizes[:, None], pairs, strengths))


def boundary_pixels(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of each two pixels that share a side but not a region."""
    width = regions.shape[1]
    left = np.flatnonzero(regions[:, :-1] != regions[:, 1:])
    left += left // max(width - 1, 1)  # the compared rows were one pixel short
    above = np.flatnonzero(regions[:-1] != regions[1:])
    return np.concatenate([left, above]), np.concatenate([left + 1, above + width])


@compiled
def watershed(relief: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the basins into which rain would run. On flat ground it runs up, or else to the left."""
    height, width = relief.shape
    downhill, basins, count = np.empty(height * width, np.int32), np.full(height * width, -1, np.int32), 0
    for y in range(height):
        for x in range(width):
            lowest, target = np.float32(np.inf), y * width + x
            for v, u in ((y - 1, x), (y, x - 1), (y, x), (y, x + 1), (y + 1, x)):
                if 0 <= v < height and 0 <= u < width and relief[v, u] < lowest:
                    lowest, target = relief[v, u], v * width + u
            downhill[y * width + x] = target
    for start in range(height * width):
        end = start
        while basins[end] < 0 and downhill[end] != end:
            end = downhill[end]
        if basins[end] < 0:
            basins[end], count = count, count + 1
        pixel = start
        while basins[pixel] < 0:
            basins[pixel], pixel = basins[end], downhill[pixel]
    return basins.reshape(height, width), count
