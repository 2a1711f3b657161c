"""Local kernels: how one part compares with another. Set, graph and vector kernels all start here.

Each is a function of a dissimilarity d: the linear one is −d, the others are exp(−rate · d).
"""

from typing import Any, NamedTuple

import numpy as np

from imkern.runtime import require
from imkern.runtime.compiler import hot, inlined
from imkern.runtime.lanes import WIDTH, aligned_zeros, item, keep_rolled, load, maximum, spread, store
from imkern.runtime.settings import require_memory
from imkern.structures.ragged import offsets, spans

SQUARED, CHI2, DOT = range(3)
METRICS = {"gaussian": SQUARED, "chi2": CHI2, "linear": DOT, "exact": SQUARED}
SMALL_SIDE = 1024  # a workspace up to this takes a few megabytes, and is not worth checking
INFINITE_RATE = 1e38  # turns the Gaussian into an exact match


class Parts(NamedTuple):
    """The parts of a block of items, eight to a panel; each item starts a panel."""

    metric: int
    sizes: np.ndarray
    first: np.ndarray  # the first panel of each item
    panels: np.ndarray  # (panel, dimension, lane); for χ², reciprocals
    # For χ² only: each part's sum, and the bins that it fills.
    mass: np.ndarray
    bin_starts: np.ndarray
    bins: np.ndarray
    reciprocals: np.ndarray


def lay_out(values: np.ndarray, sizes: np.ndarray, metric: int) -> Parts:
    """Arrange the ``(parts, dimensions)`` values of items of these sizes for the compiled loops."""
    panels_per_item = -(-sizes // WIDTH)  # rounded up
    first = offsets(panels_per_item)
    places = spans(first[:-1] * WIDTH, sizes)
    histograms = metric == CHI2
    if histograms:
        require(values.min(initial=0) >= 0, "the χ² kernel needs histograms, but these features have negative values")
    n_filled = np.count_nonzero(values) if histograms else 0
    parts = Parts(
        metric=metric,
        sizes=np.ascontiguousarray(sizes, np.int64),
        first=first,
        panels=aligned_zeros(first[-1], values.shape[1], WIDTH),
        mass=np.zeros(first[-1] * WIDTH, np.float32),
        bin_starts=np.zeros(first[-1] * WIDTH + 1, np.int64),
        bins=np.zeros(n_filled, np.uint32),
        reciprocals=np.zeros(n_filled, np.float32),
    )
    if histograms:
        parts.panels.fill(np.inf)
    _fill(np.require(values, np.float32, ["C", "W"]), places, parts)
    np.maximum.accumulate(parts.bin_starts, out=parts.bin_starts)
    return parts


@hot
def _fill(values: np.ndarray, places: np.ndarray, parts: Parts) -> None:
    filled = 0
    for row in range(len(places)):
        place = places[row]
        panel, lane, mass = place // WIDTH, place % WIDTH, np.float32(0)
        for k in range(values.shape[1]):
            if parts.metric != CHI2:
                parts.panels[panel, k, lane] = values[row, k]
            elif values[row, k] > 0:
                reciprocal = np.float32(1) / values[row, k]
                parts.panels[panel, k, lane] = parts.reciprocals[filled] = reciprocal
                parts.bins[filled] = k
                filled += 1
                # Rounded just as in _chi_squared, so that a histogram is at exactly 0 from itself.
                mass += np.float32(1) / (reciprocal + reciprocal)
        parts.mass[place] = mass
        parts.bin_starts[place + 1] = filled


def workspace(count: int, x: Parts, y: Parts) -> np.ndarray:
    """Square matrices with room for any pair of items."""
    require(
        x.panels.shape[1] == y.panels.shape[1] or not (x.sizes.any() and y.sizes.any()),
        f"X has {x.panels.shape[1]} dimensions, but Y has {y.panels.shape[1]}",
    )
    panels = max(np.diff(x.first).max(initial=1), np.diff(y.first).max(initial=1))
    side = (panels | 1) * WIDTH  # an odd stride spreads the rows over the cache's sets
    if side > SMALL_SIDE:
        work = f"comparing items of {max(x.sizes.max(), y.sizes.max())} parts"
        require_memory(4 * count * int(side) ** 2, work, "Use fewer parts")
    return aligned_zeros(count, side, side)


def dissimilarity_matrix(x: Parts, i: int, y: Parts, j: int) -> np.ndarray:
    if (n_values := int(x.sizes[i] * y.sizes[j])) > SMALL_SIDE**2:  # its callers hold a few copies in float64
        require_memory(32 * n_values, f"a table of {x.sizes[i]} × {y.sizes[j]} parts", "Use fewer parts")
    out = workspace(1, x, y)[0]
    dissimilarities(x, i, y, j, out)
    return out[: x.sizes[i], : y.sizes[j]].astype(np.float64)


def rate(kind: str, mu: float) -> float:
    """Of the local kernel of this name, at the nominal rate μ."""
    return INFINITE_RATE if kind == "exact" else min(mu, INFINITE_RATE)


def similarity(dissimilarity: np.ndarray, metric: int, rate: float) -> np.ndarray:
    return -dissimilarity if metric == DOT else np.exp(-rate * dissimilarity)


@hot
def dissimilarities(x: Parts, i: int, y: Parts, j: int, out: np.ndarray) -> None:
    """All parts of item ``i`` against those of item ``j``. The padding of ``out`` gets finite junk."""
    last = y.first[j + 1] - 1
    for low in range(y.first[j], last + 1, 2):
        # Two panels at a time; an odd one out is done twice.
        panels = low, min(low + 1, last)
        columns = (panels[0] - y.first[j]) * WIDTH, (panels[1] - y.first[j]) * WIDTH
        if x.metric == CHI2:
            _chi_squared(x, i, y, panels, columns, out)
        elif x.metric == DOT:
            _dense(x, i, y, panels, columns, out, True)
        else:
            _dense(x, i, y, panels, columns, out, False)


@inlined
def _add_term(total: Any, y: Any, x: float, dot: bool) -> Any:
    # Subtracting, where a matrix product would not, keeps small distances exact and ties symmetric.
    return total - y * x if dot else total + (y - x) * (y - x)


@inlined
def _dense(x: Parts, i: int, y: Parts, panels: Any, columns: Any, out: np.ndarray, dot: bool) -> None:
    for row in range(0, x.sizes[i], 4):
        panel, lane = item(x.first, (i,)) + (row >> 3), row & (WIDTH - 1)
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = spread(0.0)
        for k in range(x.panels.shape[1]):
            keep_rolled()
            low, high = load(y.panels, (panels[0], k, 0)), load(y.panels, (panels[1], k, 0))
            a, b = item(x.panels, (panel, k, lane)), item(x.panels, (panel, k, lane + 1))
            c, d = item(x.panels, (panel, k, lane + 2)), item(x.panels, (panel, k, lane + 3))
            a0, a1 = _add_term(a0, low, a, dot), _add_term(a1, high, a, dot)
            b0, b1 = _add_term(b0, low, b, dot), _add_term(b1, high, b, dot)
            c0, c1 = _add_term(c0, low, c, dot), _add_term(c1, high, c, dot)
            d0, d1 = _add_term(d0, low, d, dot), _add_term(d1, high, d, dot)
        _store_two(out, row, columns, a0, a1)
        _store_two(out, row + 1, columns, b0, b1)
        _store_two(out, row + 2, columns, c0, c1)
        _store_two(out, row + 3, columns, d0, d1)


@inlined
def _store_two(out: np.ndarray, row: int, columns: Any, low: Any, high: Any) -> None:
    store(out, (row, columns[0]), low)
    store(out, (row, columns[1]), high)


@inlined
def _chi_squared(x: Parts, i: int, y: Parts, panels: Any, columns: Any, out: np.ndarray) -> None:
    """Σ (p − q)² / (p + q) = Σp + Σq − 4 Σ 1 / (1/p + 1/q), where only the bins that p fills count."""
    one = spread(1.0)
    for row in range(x.sizes[i]):
        part = x.first[i] * WIDTH + row
        low = high = spread(0.0)
        for entry in range(x.bin_starts[part], x.bin_starts[part + 1]):
            keep_rolled()
            k, reciprocal = item(x.bins, (entry,)), item(x.reciprocals, (entry,))
            low += one / (load(y.panels, (panels[0], k, 0)) + reciprocal)
            high += one / (load(y.panels, (panels[1], k, 0)) + reciprocal)
        for side, shared in enumerate((low, high)):
            halves = load(y.mass, (panels[side] * WIDTH,)) + x.mass[part]
            store(out, (row, columns[side]), maximum((halves - shared * 2.0) * 2.0, 0.0))
