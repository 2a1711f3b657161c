"""Joining small neighbouring regions into few large ones, the cheapest pair first."""

from typing import Any

import numpy as np

from imkern.runtime.compiler import compiled, inlined


def merge_order(sizes: np.ndarray, means: np.ndarray, pairs: np.ndarray, strengths: Any = None) -> np.ndarray:
    """The pairs of regions in the order in which they are joined, until no neighbours are left.

    ``pairs`` has a row for each unit of boundary, and ``strengths`` the contrast there. A join costs
    ab / (a + b) · (‖mean difference‖² + mean strength²) for sizes a and b: without strengths, Ward's rule.
    """
    strengths = np.zeros(len(pairs)) if strengths is None else strengths
    sizes, means, strengths = (np.array(a, np.float64, order="C") for a in (sizes, means, strengths))
    return _merge(sizes, means, strengths, np.array(pairs, np.int64, order="C"))


def cut(order: np.ndarray, n_start: int, n_regions: int) -> np.ndarray:
    """The region of each initial one, when ``n_regions`` are left. Regions are numbered by their first members."""
    kept, gone = order[: max(0, n_start - n_regions)].T
    roots = np.arange(n_start)
    roots[gone] = kept
    while not np.array_equal(further := roots[roots], roots):
        roots = further
    _, first_members, regions = np.unique(roots, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members)).astype(np.int32)[regions]


@compiled
def _merge(sizes: np.ndarray, means: np.ndarray, strengths: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    n, n_edges = len(sizes), len(pairs)
    # Each region has a linked list of half-edges; half-edge h belongs to edge h // 2, and h ^ 1 is its other end.
    ends, following, first = pairs.reshape(-1), np.empty(2 * n_edges, np.int64), np.full(n, -1)
    for half in range(2 * n_edges):
        following[half], first[ends[half]] = first[ends[half]], half
    lengths, seen = np.ones(n_edges), np.full(n, -1)
    # A tournament tree over the regions, on the cost of each one's cheapest edge.
    best, costs, winners = np.full(n, -1), np.full(n, np.inf), np.arange(2 * n) % n
    for node in range(n - 1, 0, -1):
        winners[node] = winners[2 * node]
    edge_costs, order, done = np.empty(n_edges), np.empty((n, 2), np.int64), 0
    lists = ends, following, first, lengths, strengths, seen

    for region in range(n):
        _tidy(region, lists)
    for edge in range(n_edges):
        if lengths[edge]:
            edge_costs[edge] = _cost(edge, ends, sizes, means, strengths, lengths)
    for region in range(n):
        _choose(region, lists, edge_costs, best, costs, winners)
    while costs[winners[1]] < np.inf:
        edge = best[winners[1]]
        kept, gone = ends[2 * edge], ends[2 * edge + 1]
        order[done, 0], order[done, 1], done = kept, gone, done + 1
        for k in range(means.shape[1]):
            means[kept, k] += (means[gone, k] - means[kept, k]) * sizes[gone] / (sizes[kept] + sizes[gone])
        sizes[kept] += sizes[gone]
        while first[gone] >= 0:
            half = first[gone]
            first[gone] = following[half]
            ends[half], following[half], first[kept] = kept, first[kept], half
        _tidy(kept, lists)
        half = first[kept]
        while half >= 0:
            edge_costs[half >> 1] = _cost(half >> 1, ends, sizes, means, strengths, lengths)
            _choose(ends[half ^ 1], lists, edge_costs, best, costs, winners)
            half = following[half]
        _choose(kept, lists, edge_costs, best, costs, winners)
        _choose(gone, lists, edge_costs, best, costs, winners)
    return order[:done]


@inlined
def _cost(edge: int, ends: Any, sizes: Any, means: Any, strengths: Any, lengths: Any) -> float:
    a, b = ends[2 * edge], ends[2 * edge + 1]
    contrast = (strengths[edge] / lengths[edge]) ** 2
    for k in range(means.shape[1]):
        contrast += (means[a, k] - means[b, k]) ** 2
    # The small constant makes flat areas grow evenly.
    return sizes[a] * sizes[b] / (sizes[a] + sizes[b]) * (contrast + 1e-9)


@inlined
def _tidy(region: int, lists: Any) -> None:
    """Leave one edge per neighbour in the region's list. An edge of length 0 is dead."""
    ends, following, first, lengths, strengths, seen = lists
    half, first[region] = first[region], -1
    while half >= 0:
        after, edge, other = following[half], half >> 1, ends[half ^ 1]
        if other == region or not lengths[edge]:
            lengths[edge] = 0
        elif seen[other] >= 0:
            lengths[seen[other]] += lengths[edge]
            strengths[seen[other]] += strengths[edge]
            lengths[edge] = 0
        else:
            seen[other], following[half], first[region] = edge, first[region], half
        half = after
    half = first[region]
    while half >= 0:
        seen[ends[half ^ 1]], half = -1, following[half]


@inlined
def _choose(region: int, lists: Any, edge_costs: Any, best: Any, costs: Any, winners: Any) -> None:
    """Find the region's cheapest edge, and replay its matches in the tournament."""
    _, following, first, lengths, _, _ = lists
    cost, half, previous = np.inf, first[region], -1
    while half >= 0:
        if lengths[half >> 1]:
            previous = half
            if edge_costs[half >> 1] < cost:
                best[region], cost = half >> 1, edge_costs[half >> 1]
        elif previous < 0:
            first[region] = following[half]
        else:
            following[previous] = following[half]
        half = following[half]
    node = (len(costs) + region) >> 1 if cost != costs[region] else 0
    costs[region] = cost
    while node:
        left, right = winners[2 * node], winners[2 * node + 1]
        winners[node] = left if costs[left] <= costs[right] else right
        node >>= 1
