"""Graphs in the text format of the TUDataset collection."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from imkern.runtime import InputError, require
from imkern.runtime.files import PathLike
from imkern.runtime.settings import require_memory
from imkern.structures import Graphs

BYTES_PER_BYTE = 20  # in memory, as sets of neighbours, per byte of a file


def read_tu(folder: PathLike) -> tuple[Graphs, np.ndarray | None]:
    """Read graphs in the text format of the TUDataset collection.

    The file ``node_labels`` becomes the one-hot attribute ``label``, and ``node_attributes`` the attribute
    ``attributes``. Data on edges are not read. The format has no cyclic order, so the graphs suit ``Walk`` but not
    ``TreeWalk``.

    Parameters
    ----------
    folder : str or path-like
        A folder with one ``NAME_A.txt`` and its companions.

    Returns
    -------
    graphs : Graphs
        The n graphs, undirected, with vertices of weight 1.
    classes : ndarray of shape (n,) or None
        Their classes, if the folder has them.

    References
    ----------
    Morris, Kriege, Bause, Kersting, Mutzel and Neumann (2020). TUDataset: a collection of benchmark datasets for
    learning with graphs. ICML workshop on Graph Representation Learning and Beyond.
    """
    found = sorted(Path(folder).glob("*_A.txt"))
    require(len(found) == 1, f"{folder}: expected one file named like NAME_A.txt, found {len(found)}")

    def read(part: str, dtype: type, rows: int | None = None) -> Any:
        file = found[0].with_name(f"{found[0].name[:-5]}{part}.txt")
        if not file.exists():
            return None
        require_memory(BYTES_PER_BYTE * file.stat().st_size, f"reading {file}", "Split the data set")
        try:
            with warnings.catch_warnings(action="ignore"):  # of an empty file
                values: np.ndarray = np.loadtxt(file, dtype=dtype, delimiter=",", ndmin=2, encoding="utf-8-sig")
        except (ValueError, OverflowError) as error:
            raise InputError(f"{file}: {error}") from None
        require(rows in (None, len(values)), f"{file}: expected {rows} rows, found {len(values)}")
        return values

    edges = read("A", int) - 1  # the format counts from 1
    edges = edges if len(edges) else edges.reshape(0, 2)
    owners = read("graph_indicator", int)
    require(owners is not None and len(owners), f"{folder}: the graph_indicator file is missing or empty")
    numbers, owners = np.unique(owners[:, 0], return_inverse=True)
    n = len(owners)
    require(edges.shape[1] == 2 and ((edges >= 0) & (edges < n)).all(), f"{found[0]}: expected pairs of nodes 1 to {n}")
    require((owners[edges[:, 0]] == owners[edges[:, 1]]).all(), f"{found[0]}: an edge joins two graphs")
    attributes = {}
    if (categories := read("node_labels", int, n)) is not None:
        kinds = np.unique(categories[:, 0])
        require_memory(12 * n * len(kinds), f"one-hot vectors of {len(kinds)} labels", "Give the nodes fewer labels")
        attributes["label"] = categories[:, :1] == kinds
    if (vectors := read("node_attributes", float, n)) is not None:
        attributes["attributes"] = vectors
    attributes = attributes or {"label": np.ones((n, 1))}

    around: list[set[int]] = [set() for _ in range(n)]
    for tail, head in edges.tolist():
        around[tail].add(head)
        around[head].add(tail)
    graphs = []
    by_graph = np.argsort(owners, kind="stable")
    ends = np.cumsum(np.bincount(owners))
    for nodes in np.split(by_graph, ends[:-1]):
        neighbours = [np.searchsorted(nodes, sorted(around[node])).tolist() for node in nodes]
        graphs.append((neighbours, {name: values[nodes] for name, values in attributes.items()}, np.ones(len(nodes))))
    classes = read("graph_labels", int, len(numbers))
    return Graphs.from_lists(graphs, cyclic=False), None if classes is None else classes[:, 0]
