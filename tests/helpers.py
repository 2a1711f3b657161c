"""Seeded inputs."""

import networkx
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import Delaunay

COLOURS = {"red": (210, 40, 40), "green": (40, 170, 60), "blue": (50, 70, 220)}


def random_sets(rng, count=8, width=5, most=20):
    return [rng.random((rng.integers(1, most), width)).astype(np.float32) for _ in range(count)]


def histograms(rng, count, bins=12):
    values = (
        rng.random((count, bins)) * (rng.random((count, bins)) < 0.5) + np.eye(bins)[rng.integers(bins, size=count)]
    )
    return values / values.sum(1, keepdims=True)


def planar_graph(rng, size, bins=12):
    points = rng.random((size, 2))
    starts, heads = Delaunay(points).vertex_neighbor_vertices
    neighbours = [
        sorted(heads[starts[i] : starts[i + 1]].tolist(), key=lambda j: np.arctan2(*(points[j] - points[i])))
        for i in range(size)
    ]
    return neighbours, histograms(rng, size, bins), rng.random(size) + 0.5


def molecules(rng, count, *, directed=False, atoms="CNO", bonds="-="):
    """Random NetworkX graphs, not all connected, whose nodes have an atom and a place, and whose edges a bond."""
    graphs = []
    for size in rng.integers(4, 8, count).tolist():
        graph = networkx.gnm_random_graph(size, size + 1 + 3 * directed, int(rng.integers(1000)), directed)
        for _, data in graph.nodes(data=True):
            data.update(atom=str(rng.choice(list(atoms))), place=rng.normal(size=2))
        for *_, data in graph.edges(data=True):
            data.update(bond=str(rng.choice(list(bonds))))
        graphs.append(graph)
    return graphs


def scene(rng, colour, size=64, radius=12):
    """A disc of a colour on grey noise."""
    picture = Image.fromarray(rng.integers(90, 160, (8, 8), np.uint8)).resize((size, size)).convert("RGB")
    x, y = rng.integers(radius, size - radius, 2)
    ImageDraw.Draw(picture).ellipse((x - radius, y - radius, x + radius, y + radius), COLOURS.get(colour, colour))
    return np.array(picture)


def scenes(seed, per_class, classes=tuple(COLOURS)):
    rng, labels = np.random.default_rng(seed), np.repeat(classes, per_class)
    return [scene(rng, label) for label in labels], labels


def write_folder(folder, pictures, labels):
    for index, (picture, label) in enumerate(zip(pictures, labels)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / label / f"{index:03}.png")
    return folder
