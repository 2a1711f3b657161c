"""Graphs whose vertices have attributes and weights."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.structures.ragged import Collection, Ragged, finite_floats, offsets, stack_rows, under
from imkern.structures.sets import FeatureSets

Attribute = str | Sequence[str] | None

# Set by hand. The walks hold all pairs of vertices, and so meet the memory budget much sooner.
MAX_VERTICES, MAX_DEGREE = 1_000_000, 100_000


class Graph(NamedTuple):
    """One graph, as :meth:`imkern.Graphs.from_lists` takes it.

    Attributes
    ----------
    neighbours : list of list of int
        The neighbours of each of the n vertices.
    labels : ndarray of shape (n, d)
        The vertices' first attribute.
    weights : ndarray of shape (n,)
        The vertices' positive weights.
    """

    neighbours: list[list[int]]
    labels: np.ndarray
    weights: np.ndarray


class Graphs(Collection):
    """One graph per picture. ``G[i]`` is ``(neighbours, labels, weights)``, where ``labels`` is the first attribute.

    Each vertex has a positive weight and one vector per named attribute. Slices, masks and index arrays give views.
    Build one with :meth:`from_lists` or :meth:`from_networkx`.

    Parameters
    ----------
    vertices, edges, maps : Ragged
        Internal storage. The constructor is not for direct use.
    cyclic : bool
        Whether neighbours are listed in their order around the vertex, which tree-walks need. Kept as ``G.cyclic``.

    See Also
    --------
    FeatureSets : Parts without neighbours.

    Examples
    --------
    >>> G = Graphs.from_lists([([[1], [0]], [[1, 0], [0.5, 0.5]], [1, 1])])
    >>> G[0].neighbours, G.attributes
    ([[1], [0]], ('histogram',))
    """

    def __init__(self, vertices: Ragged, edges: Ragged, maps: Ragged, cyclic: bool) -> None:
        self._vertices, self._edges, self._maps, self.cyclic = vertices, edges, maps, cyclic

    @classmethod
    def from_lists(cls, graphs: Iterable[Any], *, cyclic: bool = True) -> Self:
        """Build graphs from lists of neighbours.

        Parameters
        ----------
        graphs : iterable of (neighbours, labels, weights)
            For a graph of n vertices, ``neighbours`` has a list of vertex numbers per vertex. ``labels`` holds the
            attributes: an (n, d) array of histograms, or a dict of named (n, d) arrays whose values may be signed.
            ``weights`` has n positive numbers.
        cyclic : bool, default=True
            Whether each vertex's neighbours are listed in their order around it.

        Returns
        -------
        Graphs
            The graphs. An array given without a name becomes the attribute ``histogram``.
        """
        parsed = [_parse(graph, f"graph {index}") for index, graph in enumerate(graphs)]
        names = list(parsed[0].attributes) if parsed else ["histogram"]
        for index, graph in enumerate(parsed):
            require(set(graph.attributes) == set(names), f"graph {index} has other attributes than graph 0")
        # The empty list lets there be no graphs.
        degrees = np.concatenate([[], *(graph.degrees for graph in parsed)])
        heads = np.concatenate([[], *(graph.heads for graph in parsed)])
        weights = np.concatenate([[], *(graph.weights for graph in parsed)])
        columns = {"degrees": degrees.astype(np.int64), "weights": weights}
        for name in names:
            columns[f"attribute/{name}"] = stack_rows([graph.attributes[name] for graph in parsed], "graph")
        return cls._checked(
            Ragged.of(columns, [len(graph.degrees) for graph in parsed]),
            Ragged.of({"heads": heads.astype(np.int64)}, [len(graph.heads) for graph in parsed]),
            Ragged.of({}, np.zeros(len(parsed))),
            cyclic,
        )

    @classmethod
    def from_networkx(cls, graphs: Iterable[Any], *, attributes: Sequence[str], weight: str = "weight") -> Self:
        """Build graphs from NetworkX graphs.

        Parameters
        ----------
        graphs : iterable of networkx.Graph
            The graphs. Their nodes become vertices in the order of iteration.
        attributes : sequence of str
            The names under which every node holds a number or a vector.
        weight : str, default="weight"
            The name of a node's weight. A node without it weighs 1.

        Returns
        -------
        Graphs
            With a cyclic order if every graph is a ``PlanarEmbedding``, or came from :meth:`to_networkx` with one.
        """
        lists, cyclic = [], True
        for index, graph in enumerate(graphs):
            number = {node: i for i, node in enumerate(graph)}
            around = [_cyclic_neighbours(graph, node) for node in graph]
            cyclic &= None not in around
            neighbours = [[number[other] for other in order or graph[node]] for node, order in zip(graph, around)]
            nodes = [data for _, data in graph.nodes(data=True)]
            for name in attributes:
                require(all(name in data for data in nodes), f"graph {index} has a node without {name!r}")
            values = {name: [np.atleast_1d(data[name]) for data in nodes] for name in attributes}
            lists.append((neighbours, values, [data.get(weight, 1.0) for data in nodes]))
        return cls.from_lists(lists, cyclic=cyclic)

    def to_networkx(self) -> list[Any]:
        """Convert to NetworkX graphs.

        Returns
        -------
        list of networkx.Graph
            Undirected graphs whose nodes hold each attribute, ``weight`` and any ``cyclic_order``.
        """
        import networkx

        graphs = []
        for index, (neighbours, _, weights) in enumerate(self):
            graph = networkx.Graph()
            for vertex, around in enumerate(neighbours):
                data = {name: self._vertices.item(index, f"attribute/{name}")[vertex] for name in self.attributes}
                graph.add_node(vertex, **data, weight=float(weights[vertex]))
                if self.cyclic:
                    graph.nodes[vertex]["cyclic_order"] = around
            graph.add_edges_from((vertex, other) for vertex, around in enumerate(neighbours) for other in around)
            graphs.append(graph)
        return graphs

    @property
    def sizes(self) -> np.ndarray:
        """The number of vertices of each graph."""
        return self._vertices.sizes

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of the vertices' attributes."""
        return tuple(under("attribute", self._vertices.columns))

    def sets(self, attribute: Attribute = None) -> FeatureSets:
        """Take the vertices as feature sets, without their edges and weights.

        Parameters
        ----------
        attribute : str or sequence of str, default=None
            The attribute that describes a point, or several to use side by side. By default the first.

        Returns
        -------
        FeatureSets
            One set per graph, with any positions.
        """
        columns = {"values": self._attribute_values(attribute)}
        if "positions" in self._vertices.columns:
            columns["positions"] = self._vertices.flat("positions")
        return FeatureSets(self._vertices.with_columns(columns))

    def positions(self, index: int) -> np.ndarray:
        """Tell where the vertices of one graph lie.

        Parameters
        ----------
        index : int
            Which graph.

        Returns
        -------
        ndarray of shape (n_vertices, 2)
            x and y, as shares of the picture's width and height.
        """
        require("positions" in self._vertices.columns, "these graphs were built without positions")
        return self._vertices.item(index, "positions")

    def region_map(self, index: int) -> np.ndarray:
        """Tell which vertex covers each place of one picture.

        Parameters
        ----------
        index : int
            Which graph.

        Returns
        -------
        ndarray of shape (rows, columns)
            Vertex numbers, on a coarse grid stretched over the whole picture.
        """
        require(self._maps.columns, "these graphs were not built from pictures")
        return self._maps.item(index, "regions")

    def __len__(self) -> int:
        return len(self._vertices.starts)

    def __repr__(self) -> str:
        return f"<Graphs: {len(self)} graphs, {self.sizes.sum()} vertices with {', '.join(self.attributes)}>"

    def _attribute_values(self, attribute: Attribute) -> np.ndarray:
        names = self.attributes[:1] if attribute is None else [attribute] if isinstance(attribute, str) else attribute
        known = ", ".join(self.attributes)
        require(names and set(names) <= set(self.attributes), f"no attribute {attribute!r}; the graphs have {known}")
        blocks = [self._vertices.flat(f"attribute/{name}") for name in names]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _with_attribute(self, values: np.ndarray) -> Self:
        """The same graphs with ``values`` as their only attribute."""
        kept = {name: self._vertices.flat(name) for name in self._vertices.columns if "/" not in name}
        vertices = self._vertices.with_columns(kept | {"attribute/values": values})
        return type(self)(vertices, self._edges, self._maps, self.cyclic)

    def _placed(self, positions: np.ndarray, region_map: np.ndarray | None = None) -> Self:
        """This single graph, with the places of its vertices in the picture."""
        vertices = self._vertices.with_columns(self._vertices.columns | {"positions": positions.astype(np.float32)})
        maps = self._maps if region_map is None else Ragged.of({"regions": region_map}, [len(region_map)])
        return type(self)(vertices, self._edges, maps, self.cyclic)

    def _item(self, index: int) -> Graph:
        heads = self._edges.item(index, "heads").tolist()
        bounds = offsets(self._vertices.item(index, "degrees"))
        neighbours = [heads[start:stop] for start, stop in pairwise(bounds)]
        first_attribute = self._vertices.item(index, f"attribute/{self.attributes[0]}")
        return Graph(neighbours, first_attribute, self._vertices.item(index, "weights"))

    def _take(self, index: np.ndarray | slice) -> Self:
        return type(self)(self._vertices.take(index), self._edges.take(index), self._maps.take(index), self.cyclic)

    def _pack(self) -> Arrays:
        tables = {"vertices": self._vertices, "edges": self._edges, "maps": self._maps}
        arrays = {f"{table}/{name}": array for table, rows in tables.items() for name, array in rows.pack().items()}
        return arrays | {"cyclic": np.full(len(self), self.cyclic)}

    @classmethod
    def _unpack(cls, arrays: Arrays) -> Self:
        vertices, edges, maps = (Ragged.unpack(under(table, arrays)) for table in ("vertices", "edges", "maps"))
        vectors = {name: column for name, column in vertices.columns.items() if name not in ("degrees", "weights")}
        floats = {name: finite_floats(column, name, 2) for name, column in vectors.items()}
        return cls._checked(vertices.with_columns(vertices.columns | floats), edges, maps, bool(arrays["cyclic"].all()))

    @classmethod
    def _checked(cls, vertices: Ragged, edges: Ragged, maps: Ragged, cyclic: bool) -> Self:
        """Compiled code trusts what passes here."""
        degrees, heads, weights = vertices.columns["degrees"], edges.columns["heads"], vertices.columns["weights"]
        require(all(a.ndim == 1 and a.dtype == np.int64 for a in (degrees, heads)), "neighbours must be whole numbers")
        require(len(vertices.starts) == len(edges.starts) == len(maps.starts), "the graphs' tables differ in length")
        require(((degrees >= 0) & (degrees <= len(heads))).all(), "a degree is out of range")
        require(np.array_equal(offsets(degrees)[vertices.stops], edges.stops), "the degrees do not add up")
        require(under("attribute", vertices.columns), "graphs need at least one attribute")
        require(weights.ndim == 1 and weights.dtype.kind == "f", "weights must be one number per vertex")

        def refuse(faulty: np.ndarray, table: Ragged, fault: str) -> None:
            if faulty.any():
                raise InputError(f"graph {np.searchsorted(table.stops, faulty.argmax(), 'right')} has {fault}")

        require(vertices.sizes.max(initial=0) <= MAX_VERTICES, f"a graph is past the limit of {MAX_VERTICES} vertices")
        refuse(degrees > MAX_DEGREE, vertices, f"a vertex past the limit of {MAX_DEGREE} neighbours")
        refuse(~(np.isfinite(weights) & (weights > 0)), vertices, "a weight that is not positive")
        refuse((heads < 0) | (heads >= np.repeat(vertices.sizes, edges.sizes)), edges, "a neighbour out of range")
        tails = np.repeat(np.arange(len(degrees)), degrees)
        pairs = np.sort(tails * len(degrees) + heads)  # one number per edge
        refuse(pairs[1:] == pairs[:-1], edges, "a vertex that lists the same neighbour twice")
        return cls(vertices, edges, maps, cyclic)


class _Parsed(NamedTuple):
    degrees: np.ndarray
    heads: np.ndarray  # all neighbours, one vertex after another
    attributes: Arrays
    weights: np.ndarray


def _parse(graph: Any, name: str) -> _Parsed:
    try:
        neighbours, labels, weights = graph
        degrees = np.array([len(around) for around in neighbours], np.int64)
        heads = np.array([other for around in neighbours for other in around])
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be (neighbours, labels, weights), with a list of neighbours per vertex"
        ) from None
    require(not heads.size or (heads.ndim == 1 and heads.dtype.kind in "iu"), f"{name}: neighbours must be integers")
    named = labels if isinstance(labels, Mapping) else {"histogram": labels}
    attributes = {key: finite_floats(values, f"{name}: the {key} array", 2) for key, values in named.items()}
    if named is not labels:
        require(
            (attributes["histogram"] >= 0).all(), f"{name} has a negative histogram bin; pass signed labels as a dict"
        )
    weights = finite_floats(weights, f"{name}: the weights array", 1)
    for key, values in (attributes | {"weights": weights}).items():
        require(len(values) == len(degrees), f"{name} has {len(degrees)} vertices, but {len(values)} rows of {key}")
    return _Parsed(degrees, heads, attributes, weights)


def _cyclic_neighbours(graph: Any, node: Any) -> list[Any] | None:
    if hasattr(graph, "neighbors_cw_order"):
        return list(graph.neighbors_cw_order(node))
    order = graph.nodes[node].get("cyclic_order")
    return order if order is not None and set(order) == set(graph[node]) else None
