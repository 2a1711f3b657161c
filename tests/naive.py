"""Plain twins of the compiled routines, written from the definitions. They share no code with imkern."""

import itertools
import math
from collections import Counter

import networkx
import numpy as np


def dissimilarity(x, y, kind):
    x, y = np.asarray(x, float), np.asarray(y, float)
    if kind == "linear":
        return -x @ y
    if kind == "chi2":
        return sum((p - q) ** 2 / (p + q) for p, q in zip(x, y) if p + q)
    return ((x - y) ** 2).sum()


def local(x, y, kind, rate):
    d = dissimilarity(x, y, kind)
    return -d if kind == "linear" else float(d == 0) if kind == "exact" else math.exp(-rate * d)


def local_matrix(x, y, sigma, kind="gaussian"):
    return np.array([[local(a, b, kind, 0.5 / sigma**2) for b in y] for a in x]).reshape(len(x), len(y))


def greedy(x, y, sigma, kind="gaussian", n_pairs=None):
    x, y = sorted(map(tuple, x)), sorted(map(tuple, y))
    candidates = sorted((dissimilarity(a, b, kind), i, j) for i, a in enumerate(x) for j, b in enumerate(y))
    pairs = []
    for _, i, j in candidates:
        if all(i != a and j != b for a, b in pairs):
            pairs.append((i, j))
    return sum(local(x[i], y[j], kind, 0.5 / sigma**2) for i, j in pairs[:n_pairs])


def optimal(x, y, sigma, kind="gaussian"):
    k = local_matrix(*sorted((x, y), key=len), sigma, kind)
    return max(k[range(len(k)), chosen].sum() for chosen in itertools.permutations(range(k.shape[1]), len(k)))


def best_matches(x, y, sigma, kind="gaussian"):
    k = local_matrix(x, y, sigma, kind)
    return (k.max(0).mean() + k.max(1).mean()) / 2 if k.size else 0.0


def covariance_root(x, y):
    def root(points):
        values, vectors = np.linalg.eigh(np.cov(np.transpose(points), bias=True))
        return vectors @ np.diag(np.sqrt(values.clip(0))) @ vectors.T

    return np.trace(root(x) @ root(y))


def placed_summation(x, y, sigma, weight):
    """Each set is a pair of descriptors and positions."""
    return (local_matrix(x[0], y[0], sigma) * local_matrix(x[1], y[1], sigma / weight)).sum()


def base(g, h, mu, lam, area_power, kind="chi2"):
    values = [[local(p, q, kind, mu) for q in h[1]] for p in g[1]]
    return lam * np.outer(g[2], h[2]) ** area_power * values


def intervals(around, length):
    if length > len(around):
        return []
    return [[around[(start + i) % len(around)] for i in range(length)] for start in range(len(around))]


def walks(neighbours, depth, tottering, gap):
    """Every walk, as (the vertices that count, its penalty, all the vertices that it passes)."""
    found = [((r,), 1.0, (r,)) for r in range(len(neighbours))]

    def onward(path):
        return [(*path, v) for v in neighbours[path[-1]] if tottering or len(path) < 2 or v != path[-2]]

    for _ in range(depth - 1):
        found = [
            ((*counted, longer[-1]), penalty * factor, longer)
            for counted, penalty, path in found
            for step in onward(path)
            for longer, factor in [(step, 1.0)] + [(skip, gap) for skip in onward(step) if gap]
        ]
    return found


def enumerated_walk(g, h, depth, mu, area_power, tottering=True, gap=0.0, kind="chi2"):
    b = base(g, h, mu, 1.0, area_power, kind)
    pairs = itertools.product(walks(g[0], depth, tottering, gap), walks(h[0], depth, tottering, gap))
    return sum(left[1] * right[1] * b[left[0], right[0]].prod() for left, right in pairs)


def patterns(neighbours, root, depth, arity, tottering, parent=None):
    """Every tree pattern under ``root``, as (its shape, its vertices in preorder, its number of extra branches)."""
    if depth == 1:
        return [((), (root,), 0)]
    found = []
    for length in range(1, arity + 1):
        for children in intervals(neighbours[root], length):
            if tottering or parent not in children:
                below = (patterns(neighbours, child, depth - 1, arity, tottering, root) for child in children)
                for shapes, vertices, extras in (zip(*trees) for trees in itertools.product(*below)):
                    found.append((shapes, (root, *itertools.chain(*vertices)), sum(extras) + length - 1))
    return found


def enumerated_tree_walk(g, h, depth, arity, mu, lam, area_power, branching, tottering=True):
    b, by_shape = base(g, h, mu, lam, area_power), [{}, {}]
    for graph, shapes in zip((g, h), by_shape):
        for root in range(len(graph[0])):
            for shape, vertices, extra in patterns(graph[0], root, depth, arity, tottering):
                shapes.setdefault((shape, extra), []).append(vertices)
    return sum(
        branching ** key[1] * b[np.array(left)[:, None], np.array(by_shape[1][key])].prod(2).sum()
        for key, left in by_shape[0].items()
        if key in by_shape[1]
    )


def _log_branches(g, h, log_t, arity, branching):
    out = np.full(log_t.shape, -np.inf)
    for (r, left), (s, right), a in itertools.product(enumerate(g[0]), enumerate(h[0]), range(1, arity + 1)):
        if a <= min(len(left), len(right)):
            terms = log_t[np.array(intervals(left, a))[:, None], np.array(intervals(right, a))].sum(2)
            out[r, s] = np.logaddexp(out[r, s], np.logaddexp.reduce(terms.ravel()) + (a - 1) * math.log(branching))
    return out


def normalised_tree_walk(g, h, depth, arity, mu, lam, area_power, branching, balanced=False):
    """The recursion in logarithms, which cannot overflow. Every vertex needs a neighbour."""
    pairs = (g, h), (g, g), (h, h)
    bases = logs = [np.log(base(*pair, mu, 1.0 if balanced else lam, area_power)) for pair in pairs]
    for _ in range(depth - 1):
        sums = [_log_branches(*pair, log, arity, branching) for pair, log in zip(pairs, logs)]
        if balanced:
            own = np.diag(sums[1]) / 2, np.diag(sums[2]) / 2
            sums = [s - own[i][:, None] - own[j] for s, (i, j) in zip(sums, ((0, 1), (0, 0), (1, 1)))]
        logs = [b + s for b, s in zip(bases, sums)]
    cross, left, right = (np.logaddexp.reduce(log.ravel()) for log in logs)
    return math.exp(cross - left / 2 - right / 2)


def subtree_patterns(g, h, depth, arity, lam, branching, tottering, edge_attribute):
    """Of two NetworkX graphs, whose atoms must be equal."""

    def pairs_alike(r, s, child, partner, depth):
        is_alike = g[r][child].get(edge_attribute) == h[s][partner].get(edge_attribute)
        return is_alike and rooted(child, partner, depth - 1, *((None, None) if tottering else (r, s)))

    def rooted(r, s, depth, r_parent=None, s_parent=None):
        if g.nodes[r]["atom"] != h.nodes[s]["atom"]:
            return 0
        if depth == 1:
            return lam
        return lam * sum(
            branching ** (size - 1) * math.prod(pairs_alike(r, s, *pair, depth) for pair in zip(children, partners))
            for size in range(1, arity + 1)
            for children in itertools.combinations(set(g[r]) - {r_parent}, size)
            for partners in itertools.permutations(set(h[s]) - {s_parent}, size)
        )

    return sum(rooted(r, s, depth) for r in g for s in h)


def shared(left, right, combine):
    return sum(combine(left[feature], right[feature]) for feature in left)


def subtree_counts(graph, n_iter, edge_attribute):
    labels = dict(graph.nodes(data="atom"))
    counts = Counter(labels.values())
    for _ in range(n_iter):
        around = {v: sorted((data.get(edge_attribute, ""), labels[w]) for w, data in graph[v].items()) for v in graph}
        labels = {v: repr((labels[v], around[v])) for v in graph}
        counts.update(labels.values())
    return counts


def path_counts(graph):
    atoms, lengths = graph.nodes(data="atom"), dict(networkx.shortest_path_length(graph))
    return Counter((atoms[u], atoms[v], lengths[u][v]) for u in graph for v in lengths[u] if u != v)


def graph_hopper(g, h, mu):
    def paths(graph):
        ends = [(u, v) for u in graph for v in graph if networkx.has_path(graph, u, v)]
        found = [path for pair in ends for path in networkx.all_shortest_paths(graph, *pair)]
        return [np.array([graph.nodes[v]["place"] for v in path]) for path in found]

    pairs = itertools.product(paths(g), paths(h))
    return sum(np.exp(-mu * ((p - q) ** 2).sum(1)).sum() for p, q in pairs if len(p) == len(q))


def pyramid_match(x, y, side, levels, origin):
    value = matched = 0
    for level in range(levels):
        cells = [Counter(tuple((point.astype(float) - origin) // (side * 2**level)) for point in own) for own in (x, y)]
        value += (shared(*cells, min) - matched) / 2**level
        matched = shared(*cells, min)
    return value


def basins(relief):
    """The pixel at which the rain from each pixel comes to rest."""

    def rest(pixel):
        y, x = pixel
        near = [(y - 1, x), (y, x - 1), pixel, (y, x + 1), (y + 1, x)]
        lowest = min((p for p in near if 0 <= p[0] < relief.shape[0] and 0 <= p[1] < relief.shape[1]), key=relief.item)
        return y * relief.shape[1] + x if lowest == pixel else rest(lowest)

    return np.reshape([rest(pixel) for pixel in np.ndindex(relief.shape)], relief.shape)


def merged(sizes, means, pairs, strengths, n_regions):
    regions = np.arange(len(sizes))

    def cost(pair):
        a, b = (regions == region for region in pair)
        border = (np.sort(regions[pairs]) == pair).all(1)
        gap = np.average(means[a], 0, sizes[a]) - np.average(means[b], 0, sizes[b])
        return (gap @ gap + strengths[border].mean() ** 2) / (1 / sizes[a].sum() + 1 / sizes[b].sum())

    while len(set(regions)) > n_regions:
        a, b = min({tuple(sorted(pair)) for pair in regions[pairs] if pair[0] != pair[1]}, key=cost)
        regions[regions == b] = a
    return regions


def cyclic_neighbours(regions, region):
    """By linking the sides of the region's pixels, each directed clockwise, into loops."""
    framed, sides = np.pad(regions, 1, constant_values=-1), {}
    for y, x in np.argwhere(framed == region).tolist():
        corners = [(y, x), (y, x + 1), (y + 1, x + 1), (y + 1, x)]
        for k, beyond in enumerate([(y - 1, x), (y, x + 1), (y + 1, x), (y, x - 1)]):
            if framed[beyond] != region:
                sides[corners[k], k] = corners[(k + 1) % 4], framed[beyond]
    stretches, everything = [], set(sides)
    while sides:
        side, loop = min(side for side in sides if side[1] == 0), []
        while side in sides:
            end, other = sides.pop(side)
            loop.append(other)
            side = next(s for s in ((end, (side[1] + turn) % 4) for turn in (1, 0, -1)) if s in everything)
        runs = [[other, len(list(run))] for other, run in itertools.groupby(loop)]
        if len(runs) > 1 and runs[0][0] == runs[-1][0]:
            runs[0][1] += runs.pop()[1]
        stretches += runs
    longest = {o: max((n, -i) for i, (p, n) in enumerate(stretches) if p == o) for o, _ in stretches if o >= 0}
    return sorted(longest, key=lambda other: -longest[other][1])
