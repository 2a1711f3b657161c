"""The compiled loops of the set kernels."""

from typing import Any

import numpy as np

from imkern.kernels.local import DOT, Parts, dissimilarities
from imkern.runtime.compiler import compiled, inlined
from imkern.runtime.lanes import (
    WIDTH,
    decay,
    flush_denormals,
    if_less,
    item,
    least,
    load,
    maximum,
    minimum,
    padded,
    restore_denormals,
    spread,
    store,
    total,
    transpose,
)

ALL_PAIRS, GREEDY, BEST = range(3)
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


@compiled
def set_block(
    rule: int, x: Parts, y: Parts, first: Any, stop: Any, rates: Any, limits: Any, work: np.ndarray
) -> np.ndarray:
    """One matrix per rate, with row i filled from ``first[i]`` to ``stop[i]``. ``limits`` caps the greedy pairs."""
    out = np.zeros((len(rates), len(x.sizes), len(y.sizes)))
    across, down, floors = work[0], work[1], np.empty((2, work.shape[1]), np.float32)
    scratch, found = np.empty((3, 2 * work.shape[1]), np.int64), np.empty(2 * work.shape[1], np.float32)
    mode = flush_denormals()
    for i in range(len(x.sizes)):
        for j in range(first[i], stop[i]):
            n, m = x.sizes[i], y.sizes[j]
            if n == 0 or m == 0:
                continue
            dissimilarities(x, i, y, j, across)
            if rule == ALL_PAIRS:
                _sum_all(across, n, m, x.metric, rates, out[:, i, j])
                continue
            transpose(across, n, m, down)
            if rule == GREEDY:
                greedy_pairs(work, n, m, floors, scratch, found)
                if limits.min() < min(n, m):
                    _sort(found, min(n, m))
                for k in range(len(rates)):
                    out[k, i, j] = _sum_found(found, 0, min(n, m, limits[k]), x.metric, rates[k])
            else:
                _column_minima(down, m, n, found, 0)
                _column_minima(across, n, m, found, n)
                for k in range(len(rates)):
                    forward = _sum_found(found, 0, n, x.metric, rates[k]) / n
                    out[k, i, j] = (forward + _sum_found(found, n, n + m, x.metric, rates[k]) / m) / 2
    restore_denormals(mode)
    return out


@inlined
def _sum_found(found: np.ndarray, start: int, stop: int, metric: int, rate: float) -> float:
    value = 0.0
    for k in range(start, stop):
        value += -found[k] if metric == DOT else np.exp(-rate * found[k])
    return value


@inlined
def _sort(values: np.ndarray, count: int) -> None:
    """By insertion: Numba's own sort takes seconds to compile."""
    for k in range(1, count):
        value, place = values[k], k
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@inlined
def _column_minima(matrix: np.ndarray, n: int, m: int, out: np.ndarray, start: int) -> None:
    for column in range(0, m, WIDTH):
        lowest = spread(np.inf)
        for row in range(n):
            lowest = minimum(lowest, load(matrix, (row, column)))
        store(out, (start + column,), lowest)


@inlined
def _sum_all(matrix: np.ndarray, n: int, m: int, metric: int, rates: np.ndarray, out: np.ndarray) -> None:
    # The largest term is factored out, so that float32 does not underflow at a small σ.
    lanes, lowest = load(_LANE_NUMBERS, (0,)), spread(np.inf)
    for row in range(n):
        for column in range(0, m, WIDTH):
            lowest = minimum(lowest, if_less(lanes, m - column, load(matrix, (row, column)), np.inf))
    nearest = least(lowest)
    for k in range(len(rates)):
        value = 0.0
        for column in range(0, m, WIDTH):
            terms = spread(0.0)
            for row in range(n):
                d = load(matrix, (row, column))
                terms += d * -1.0 if metric == DOT else decay(maximum(d - nearest, 0.0) * rates[k])
            value += total(if_less(lanes, m - column, terms, 0.0))
        out[k] = value if metric == DOT else value * np.exp(-rates[k] * nearest)


@inlined
def _nearest_free(work: np.ndarray, side: int, point: int, floors: np.ndarray, count: int) -> int:
    """The first of the nearest free points on the other side."""
    numbers = load(_LANE_NUMBERS, (0,))
    lowest, where = spread(np.inf), numbers
    for column in range(0, count, WIDTH):
        d = maximum(load(work, (side, point, column)), load(floors, (1 - side, column)))
        where = if_less(d, lowest, numbers, where)
        lowest = minimum(lowest, d)
        numbers += 8.0
    return int(least(if_less(least(lowest), lowest, np.inf, where)))


@compiled
def greedy_pairs(work: Any, n: int, m: int, floors: np.ndarray, scratch: np.ndarray, found: np.ndarray) -> None:
    """Winner-take-all pairs into ``scratch[0]`` and ``scratch[1]``, and their dissimilarities into ``found``.

    ``work`` holds the dissimilarities and their transpose. Two points that are each other's nearest
    are a pair whatever happens elsewhere, so following nearest neighbours finds all pairs with no sort.
    """
    for k in range(padded(max(n, m))):  # a point that is taken, or padding, is infinitely far
        floors[0, k] = -np.inf if k < n else np.inf
        floors[1, k] = -np.inf if k < m else np.inf
    lanes, length, start = load(_LANE_NUMBERS, (0,)), 0, 0
    for pair in range(min(n, m)):
        if length == 0:
            while floors[0, start] > 0:
                start += 1
            scratch[2, 0], length = start, 1
        while True:
            side, tail = (length - 1) & 1, item(scratch, (2, length - 1))
            other = _nearest_free(work, side, tail, floors, n if side else m)
            if length > 1 and other == item(scratch, (2, length - 2)):
                break
            scratch[2, length] = other
            length += 1
        length -= 2
        found[pair] = item(work, (side, tail, other))
        for which, point in ((side, tail), (1 - side, other)):
            scratch[which, pair] = point
            # A whole vector is stored, since a vector load would stall on a recent scalar store.
            place, offset = (which, point & -WIDTH), lanes - (point & (WIDTH - 1))
            store(floors, place, if_less(offset * offset, 0.5, np.inf, load(floors, place)))
