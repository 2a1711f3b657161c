"""Graphs as users give them, lists or NetworkX graphs, turned into tables of vertices and edges."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.structures.ragged import Headings, Ragged, finite_floats, one_hot, stack_rows


class _Parsed(NamedTuple):
    degrees: np.ndarray
    heads: np.ndarray  # all neighbours, one vertex after another
    weights: np.ndarray
    attributes: Arrays  # each holds vectors or texts
    edge_attributes: Arrays


def tables_from_lists(graphs: Iterable[Any]) -> tuple[Ragged, Ragged]:
    """The vertices and the edges."""
    parsed = [_parse(graph, f"graph {index}") for index, graph in enumerate(graphs)]
    # The empty list lets there be no graphs.
    degrees = np.concatenate([[], *(graph.degrees for graph in parsed)]).astype(np.int64)
    heads = np.concatenate([[], *(graph.heads for graph in parsed)]).astype(np.int64)
    weights = np.concatenate([[], *(graph.weights for graph in parsed)])
    attributes = [graph.attributes for graph in parsed] or [{"histogram": np.zeros((0, 0), np.float32)}]
    columns, headings = _columns(attributes, "attributes")
    edge_columns, edge_headings = _columns([graph.edge_attributes for graph in parsed], "edge attributes")
    return (
        Ragged.of({"degrees": degrees, "weights": weights} | columns, [len(g.degrees) for g in parsed], headings),
        Ragged.of({"heads": heads} | edge_columns, [len(graph.heads) for graph in parsed], edge_headings),
    )


def _columns(graphs: Sequence[Arrays], what: str) -> tuple[Arrays, Headings]:
    """Each attribute of all graphs, end to end. A graph without rows need not name the attributes."""
    filled = [index for index, named in enumerate(graphs) if not named or any(map(len, named.values()))]
    first = filled[0] if filled else 0
    for index in filled:
        require(set(graphs[index]) == set(graphs[first]), f"graph {index} has other {what} than graph {first}")
    columns: Arrays = {}
    headings: Headings = {}
    for name in graphs[first] if graphs else ():
        key = f"attribute/{name}"
        blocks = [named.get(name, np.zeros((0, 0), np.float32)) for named in graphs]
        are_texts = {block.dtype.kind == "U" for block in blocks if len(block)}
        require(len(are_texts) < 2, f"{name!r} holds texts in some graphs and numbers in others; use one kind for all")
        if any(are_texts):
            columns[key], headings[key] = one_hot(np.concatenate([b for b in blocks if len(b)]), repr(name))
        else:
            columns[key] = stack_rows(blocks, "graph")
    return columns, headings


def _parse(graph: Any, name: str) -> _Parsed:
    try:
        neighbours, labels, weights, edge_labels = graph if len(graph := tuple(graph)) == 4 else (*graph, {})
        degrees = np.array([len(around) for around in neighbours], np.int64)
        heads = np.array([other for around in neighbours for other in around])
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be (neighbours, labels, weights), with a list of neighbours per vertex"
        ) from None
    require(not heads.size or (heads.ndim == 1 and heads.dtype.kind in "iu"), f"{name}: neighbours must be integers")
    named = labels if isinstance(labels, Mapping) else {"label" if _are_texts(labels) else "histogram": labels}
    attributes = {key: _attribute(values, f"{name}: the {key} array") for key, values in named.items()}
    if named is not labels and "histogram" in named:
        require(
            (attributes["histogram"] >= 0).all(), f"{name} has a negative histogram bin; pass signed labels as a dict"
        )
    weights = finite_floats(weights, f"{name}: the weights array", 1)
    for key, values in (attributes | {"weights": weights}).items():
        require(len(values) == len(degrees), f"{name} has {len(degrees)} vertices, but {len(values)} rows of {key}")
    named = edge_labels if isinstance(edge_labels, Mapping) else {"label": edge_labels}
    on_edges = {key: _edge_attribute(values, degrees, f"{name}: the edges' {key}") for key, values in named.items()}
    return _Parsed(degrees, heads, weights, attributes, on_edges)


def _are_texts(values: Any) -> bool:
    is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
    return not is_numeric and isinstance(values, Iterable) and any(isinstance(value, str) for value in values)


def _attribute(values: Any, what: str) -> np.ndarray:
    """``(n,)`` texts, or ``(n, d)`` floats."""
    if not _are_texts(values):
        return finite_floats(values, what, 2)
    require(all(isinstance(value, str) for value in values), f"{what} mixes texts with other values; use one kind")
    return np.array(list(values), str)


def _as_vectors(values: Iterable[Any]) -> list[Any]:
    """A number becomes a vector of one. A text stays as it is."""
    return [value if isinstance(value, str) else np.atleast_1d(value) for value in values]


def _edge_attribute(by_vertex: Any, degrees: np.ndarray, what: str) -> np.ndarray:
    try:
        fits = [len(around) for around in by_vertex] == degrees.tolist()
    except TypeError:
        fits = False
    require(fits, f"{what} must have a list per vertex, with one value per neighbour")
    return _attribute(_as_vectors(value for around in by_vertex for value in around), what)


def lists_from_networkx(
    graph: Any, name: str, attributes: Sequence[str], edge_attributes: Sequence[str], weight: str
) -> tuple[tuple[Any, ...], bool]:
    """The graph as ``from_lists`` takes it, and whether it has a cyclic order."""
    require(hasattr(graph, "is_multigraph"), f"{name} is a {type(graph).__name__}, not a NetworkX graph")
    number = {node: i for i, node in enumerate(graph)}
    orders = [_cyclic_neighbours(graph, node) for node in graph]
    around = {node: order or list(graph[node]) for node, order in zip(graph, orders)}
    nodes = [data for _, data in graph.nodes(data=True)]
    edges = [[_edge_data(graph, name, node, other) for other in others] for node, others in around.items()]
    for key in attributes:
        require(all(key in data for data in nodes), f"{name} has a node without {key!r}")
    for key in edge_attributes:
        require(all(key in data for own in edges for data in own), f"{name} has an edge without {key!r}")
    named: dict[str, Any] = {key: _as_vectors(data[key] for data in nodes) for key in attributes}
    lists = (
        [[number[other] for other in others] for others in around.values()],
        named or {"label": np.ones((len(nodes), 1))},
        [data.get(weight, 1.0) for data in nodes],
        {key: [[data[key] for data in own] for own in edges] for key in edge_attributes},
    )
    return lists, None not in orders


def _edge_data(graph: Any, name: str, tail: Any, head: Any) -> Mapping[str, Any]:
    parallel = list(graph[tail][head].values()) if graph.is_multigraph() else [graph[tail][head]]
    require(
        len(parallel) == 1,
        f"{name} is a multigraph, with {len(parallel)} parallel edges between {tail!r} and {head!r}. "
        "Merge them with networkx.Graph(graph), and keep their number as an edge attribute if it matters",
    )
    return parallel[0]


def _cyclic_neighbours(graph: Any, node: Any) -> list[Any] | None:
    if hasattr(graph, "neighbors_cw_order"):
        return list(graph.neighbors_cw_order(node))
    order = graph.nodes[node].get("cyclic_order")
    return order if order is not None and set(order) == set(graph[node]) else None
