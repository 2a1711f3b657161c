"""The steps that a walk may take, and their layout for the compiled loops.

Walks that never step straight back, and walks with gaps, are plain walks on another graph of
states. So one recursion serves all variants.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from imkern.runtime.lanes import WIDTH
from imkern.structures import Graphs
from imkern.structures.ragged import offsets, spans


class States(NamedTuple):
    """A block of graphs as one; states are numbered through the block."""

    graph: np.ndarray  # per state
    vertex: np.ndarray  # per state: where the walk stands
    is_root: np.ndarray  # per state: a walk may start here, and the steps from here close a circle
    degrees: np.ndarray  # per state
    heads: np.ndarray  # per step, ordered by the state that it leaves
    gains: np.ndarray  # per step


class Steps(NamedTuple):
    """States eight to a panel, as their attributes are. A panel's j-th slot has a cell for each state's j-th step."""

    degrees: np.ndarray  # per padded state
    is_root: np.ndarray  # per padded state
    slots: np.ndarray  # the first slot of each panel
    heads: np.ndarray  # per cell; the first steps come again at the end, to close the circle
    reach: np.ndarray  # per cell: the longest interval that starts here
    log_gains: np.ndarray  # per cell


def plain_states(G: Graphs) -> States:
    """One state per vertex, and one step per edge."""
    degrees = G._vertices.flat("degrees")
    graph = np.repeat(np.arange(len(G)), G.sizes)
    heads = G._edges.flat("heads") + np.repeat(offsets(G.sizes)[graph], degrees)
    return States(graph, np.arange(len(graph)), np.ones(len(graph), bool), degrees, heads, np.ones(len(heads)))


def without_tottering(plain: States) -> States:
    """Add a state per edge, whose steps are those of its head but the one back (Mahé et al. 2004)."""
    n = len(plain.degrees)
    starts = offsets(plain.degrees)
    tails = np.repeat(np.arange(n), plain.degrees)
    edge_between = {pair: edge for edge, pair in enumerate(zip(tails.tolist(), plain.heads.tolist()))}
    onward: list[list[int]] = []
    for tail, head in zip(tails.tolist(), plain.heads.tolist()):
        back = edge_between.get((head, tail), starts[head] - 1)
        onward.append([*range(back + 1, starts[head + 1]), *range(starts[head], back)])
    heads = n + np.array([*range(len(tails)), *(edge for edges in onward for edge in edges)], np.int64)
    vertex = np.concatenate([plain.vertex, plain.heads])
    degrees = np.array([*plain.degrees, *map(len, onward)], np.int64)
    return States(plain.graph[vertex], vertex, np.arange(len(vertex)) < n, degrees, heads, np.ones(len(heads)))


def with_gaps(states: States, penalty: float) -> States:
    """Two steps may count as one, at a penalty."""
    n = len(states.degrees)
    one = sparse.csr_array((states.gains, states.heads, offsets(states.degrees)), shape=(n, n))
    both = sparse.csr_array(one + penalty * (one @ one))
    return states._replace(degrees=np.diff(both.indptr).astype(np.int64), heads=both.indices, gains=both.data)


def lay_out(states: States, n_graphs: int, arity: int) -> tuple[Steps, np.ndarray, np.ndarray]:
    """The steps, each graph's number of states, and the vertex of each state in their new order."""
    # The states of a panel run as long as its longest, so like degrees go together.
    order = np.lexsort((-states.degrees, states.graph))
    sizes = np.bincount(states.graph, minlength=n_graphs)
    first = offsets(-(-sizes // WIDTH)) * WIDTH
    place = np.empty_like(order)
    place[order] = spans(first[:-1], sizes)
    degrees, is_root = np.zeros(first[-1], np.int64), np.zeros(first[-1], bool)
    degrees[place], is_root[place] = states.degrees, states.is_root
    slots = offsets(degrees[::WIDTH] + arity - 1)

    listed = np.where(states.degrees > 0, states.degrees + arity - 1, 0)
    state = np.repeat(np.arange(len(place)), listed)
    j = spans(np.zeros_like(listed), listed)  # 0, 1, ... within each state
    degree = states.degrees[state]
    step = offsets(states.degrees)[state] + j % np.maximum(degree, 1)
    panel, lane = np.divmod(place[state], WIDTH)
    cell = (slots[panel] + j) * WIDTH + lane

    n_cells = slots[-1] * WIDTH
    heads = np.zeros(n_cells, np.uint32)
    reach = np.zeros(n_cells, np.int64)
    log_gains = np.zeros(n_cells)
    heads[cell] = place[states.heads[step]] - first[states.graph[state]]
    longest_interval = np.where(states.is_root[state], degree, degree - j)  # only a root's steps wrap round
    reach[cell] = np.where(j < degree, longest_interval, 0)
    log_gains[cell] = np.log(states.gains[step])
    return Steps(degrees, is_root, slots, heads, reach, log_gains), sizes, states.vertex[order]
