"""The compiled recursion of the tree-walk kernel that branches over sets of neighbours.

It carries t = T_p(r, s) / (u_p(r) u_p(s)), as ``graph_loops`` does, and folds the u's into weights. With a state's
steps sorted by falling u, a set of ``a`` steps weighs ``scales[a − 1]`` times the ``ratios[k]`` of its k-th step, and
none of these factors can overflow.
"""

from typing import Any, NamedTuple

import numpy as np

from imkern.kernels.graph_loops import Passes
from imkern.kernels.local import DOT, Parts, dissimilarities
from imkern.runtime.compiler import hot, inlined


class Subsets(NamedTuple):
    """The sets of at most ``arity`` steps, in the order of their bit masks. So those of d steps come first."""

    n_within: np.ndarray  # per degree d: how many those are
    sizes: np.ndarray  # per set
    members: np.ndarray  # (set, k), rising
    without: np.ndarray  # (set, k): the set that is left without its k-th member


class Block(NamedTuple):
    """Graphs, ready for the recursion. States are numbered through the block."""

    labels: Parts
    first: np.ndarray  # state of each graph
    arrival: np.ndarray  # per state
    is_root: np.ndarray  # per state
    starts: np.ndarray  # per state: its first step
    heads: np.ndarray  # (pass, depth, step), within their graph
    ratios: np.ndarray  # (pass, depth, step, k): its u over the k-th largest u among its state's steps
    scales: np.ndarray  # (pass, depth, state, a − 1): the weight of the heaviest set of a steps
    roots: np.ndarray  # (pass, depth, state): weights that give the normalised kernel
    log_norms: np.ndarray  # (pass, depth, graph): ½ ln K(G, G)


class Side(NamedTuple):
    """One graph at one depth."""

    starts: np.ndarray
    heads: np.ndarray
    ratios: np.ndarray
    scales: np.ndarray


class Work(NamedTuple):
    distances: np.ndarray
    base: np.ndarray
    turns: np.ndarray  # t, at even and at odd depths
    log_u: np.ndarray  # likewise
    sums: np.ndarray  # per set
    subsets: Subsets


@inlined
def _side(x: Block, i: int, p: int, depth: int) -> Side:
    first, stop = x.first[i], x.first[i + 1]
    return Side(x.starts[first : stop + 1], x.heads[p, depth], x.ratios[p, depth], x.scales[p, depth, first:stop])


@hot
def subset_block(x: Block, y: Block, passes: Passes, upper: bool, work: Work, out: np.ndarray) -> None:
    """Fill ``out``, ``(pass, depth, n, m)``, with normalised values. The last pair's t stays in ``work``."""
    for j in range(len(y.labels.sizes)):
        for i in range(j + 1 if upper else len(x.labels.sizes)):
            dissimilarities(x.labels, i, y.labels, j, work.distances)
            for p in range(len(passes.depths)):
                _start(x, i, y, j, passes.rates[p], work)
                for depth in range(passes.depths[p]):
                    if depth:
                        _step(_side(x, i, p, depth), _side(y, j, p, depth), passes.arities[p], depth, work)
                    left = x.roots[p, depth, x.first[i] : x.first[i + 1]]
                    right = y.roots[p, depth, y.first[j] : y.first[j + 1]]
                    out[p, depth, i, j] = _over_roots(work.turns[depth & 1], left, right)


@hot
def _start(x: Block, i: int, y: Block, j: int, rate: float, work: Work) -> None:
    for r in range(x.labels.sizes[i]):
        for s in range(y.labels.sizes[j]):
            d = work.distances[r, s]
            value = -d if x.labels.metric == DOT else np.exp(-rate * d)
            arrive_alike = x.arrival[x.first[i] + r] == y.arrival[y.first[j] + s]
            work.base[r, s] = work.turns[0, r, s] = value * arrive_alike


@inlined
def _over_roots(t: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    value = 0.0
    for r in range(len(left)):
        for s in range(len(right)):
            value += left[r] * t[r, s] * right[s]
    return value


@hot
def _step(g: Side, h: Side, arity: int, depth: int, work: Work) -> None:
    t, out = work.turns[~depth & 1], work.turns[depth & 1]
    for r in range(len(g.scales)):
        for s in range(len(h.scales)):
            out[r, s] = work.base[r, s] * _over_matchings(g, r, h, s, arity, t, work) if work.base[r, s] else 0.0


@inlined
def _over_matchings(g: Side, r: int, h: Side, s: int, arity: int, t: np.ndarray, work: Work) -> float:
    """The weighted sum, over the one-to-one pairings of up to ``arity`` steps from r and from s, of Π t."""
    subsets, sums, first = work.subsets, work.sums, h.starts[s]
    n_subsets = subsets.n_within[h.starts[s + 1] - first]
    # sums[J] is over the ways to pair the set J of steps from s with the steps from r that have been seen.
    sums[0] = 1.0
    for subset in range(1, n_subsets):
        sums[subset] = 0.0
    for step in range(g.starts[r], g.starts[r + 1]):
        largest = min(arity, step - g.starts[r] + 1)
        for subset in range(n_subsets - 1, 0, -1):  # downwards, so that a step is paired but once
            size, gained = subsets.sizes[subset], 0.0
            if size <= largest:
                for k in range(size):
                    partner = h.heads[first + subsets.members[subset, k]]
                    gained += sums[subsets.without[subset, k]] * t[g.heads[step], partner]
                sums[subset] += gained * g.ratios[step, size - 1]
    value = 0.0
    for subset in range(1, n_subsets):
        if sums[subset]:
            size = subsets.sizes[subset]
            weight = g.scales[r, size - 1] * h.scales[s, size - 1]
            for k in range(size):
                weight *= h.ratios[first + subsets.members[subset, k], k]
            value += weight * sums[subset]
    return value


@hot
def weigh(x: Block, passes: Passes, log_own: np.ndarray, work: Work) -> None:
    """Fill the weights of ``x``, by running each graph against itself. ``log_own`` is ½ ln b(r, r) per pass."""
    for i in range(len(x.labels.sizes)):
        first, stop = x.first[i], x.first[i + 1]
        dissimilarities(x.labels, i, x.labels, i, work.distances)
        for p in range(len(passes.depths)):
            _start(x, i, x, i, passes.rates[p], work)
            for depth in range(passes.depths[p]):
                g, before, log_u = _side(x, i, p, depth), ~depth & 1, work.log_u[depth & 1]
                for r in range(stop - first):
                    grown = _weigh_steps(g, r, passes, p, work.log_u[before], work.turns[before], work) if depth else 0
                    log_u[r] = log_own[p, first + r] + (0.0 if passes.balanced[p] and grown > -np.inf else grown)
                if depth:
                    _step(g, g, passes.arities[p], depth, work)
                roots = x.roots[p, depth, first:stop]
                x.log_norms[p, depth, i] = _weigh_roots(x.is_root[first:stop], log_u, work.turns[depth & 1], roots)


@hot
def _weigh_steps(g: Side, r: int, passes: Passes, p: int, log_u: np.ndarray, t: np.ndarray, work: Work) -> float:
    """Sort and weigh the steps from r, so that r scores 1 with itself. Returns ½ ln S(r, r)."""
    start, stop = g.starts[r], g.starts[r + 1]
    for step in range(start + 1, stop):  # by insertion: Numba's own sort takes seconds to compile
        place = step
        while place > start and log_u[g.heads[place - 1]] < log_u[g.heads[place]]:
            g.heads[place - 1], g.heads[place] = g.heads[place], g.heads[place - 1]
            place -= 1
    n_sizes, log_weight, top = 0, 0.0, -np.inf
    for k in range(min(passes.arities[p], stop - start)):
        log_kth = log_u[g.heads[start + k]]
        if log_kth == -np.inf:  # from here on, the steps lead nowhere
            break
        for step in range(start + k, stop):
            g.ratios[step, k] = np.exp(log_u[g.heads[step]] - log_kth)
        log_weight += log_kth + (passes.log_branching[p] / 2 if k else 0.0)
        g.scales[r, k], n_sizes, top = log_weight, k + 1, max(top, log_weight)
    for k in range(n_sizes):
        g.scales[r, k] = np.exp(g.scales[r, k] - top)
    own = _over_matchings(g, r, g, r, passes.arities[p], t, work)
    scale = 1 / np.sqrt(own) if own > 1e-12 else 0.0  # signed attributes can cancel; what is left then is rounding
    for k in range(n_sizes):
        g.scales[r, k] *= scale
    return top - np.log(scale) if scale else -np.inf


@inlined
def _weigh_roots(is_root: np.ndarray, log_u: np.ndarray, t: np.ndarray, roots: Any) -> float:
    """Scale the roots' weights so that the graph scores 1 with itself. Returns ½ ln K(G, G)."""
    top = -np.inf
    for r in range(len(roots)):
        top = max(top, log_u[r]) if is_root[r] else top
    for r in range(len(roots)):
        roots[r] = np.exp(log_u[r] - top) if is_root[r] and top > -np.inf else 0.0
    own = _over_roots(t, roots, roots)
    scale = 1 / np.sqrt(own) if own > 1e-12 else 0.0
    for r in range(len(roots)):
        roots[r] *= scale
    return top - np.log(scale) if scale else -np.inf
