"""The graph kernels on the usual benchmarks: their accuracy, and their speed against GraKeL's."""

from argparse import Namespace
from functools import partial

import numpy as np
from common import print_header, print_row, remembered, run_sections
from joblib import parallel_config
from speed import medians
from threadpoolctl import threadpool_limits

import imkern
from imkern import kernels
from imkern.evaluation.graphs import named_kernel
from imkern.io import read_tu
from imkern.learn import nested_cross_validation

SETS = ("MUTAG", "MSRC_9")
CHOICES = (
    *("histogram", "weisfeiler-lehman", "optimal-assignment", "shortest-path", "graph-hopper"),
    *("walk:depth=3", "walk", "treewalk", "summation", "matching", "pyramid-match"),
)
ON_EDGE_LABELS = ("weisfeiler-lehman", "optimal-assignment", "walk", "treewalk")


def accuracy(arguments: Namespace) -> None:
    """In %, over 3 × 10 outer folds. Each line is what `imkern evaluate FOLDER --repeats 3 --kernel NAME` gives."""

    def measure(G: imkern.Graphs, y: np.ndarray, choice: str) -> str:
        named = named_kernel(choice, G)
        found = nested_cross_validation(named.family, named.items, y, repeats=3)
        return f"{100 * found.mean:.1f} ± {100 * found.deviation:.1f} | {found.most_chosen[0]}"

    for name in SETS:
        G, y = read_tu(arguments.data / "graphs" / name)
        print_header(name, "accuracy", "mostly chosen")
        for choice in (*CHOICES, *(f"{one}:edge_attribute=label" for one in ON_EDGE_LABELS if G.edge_attributes)):
            file = arguments.out / f"kit-{name}-{choice.replace(':', '-')}.json"
            print_row(choice, remembered(file, partial(measure, G, y, choice)))


def unnormalised(arguments: Namespace) -> None:
    """The walk kernel by the same protocol, where it keeps the graphs' sizes."""
    family = kernels.Family.grid(kernels.Walk(vertex_kernel="exact", normalize=False), depth=range(1, 11))
    for name in SETS:
        print(name, nested_cross_validation(family, *read_tu(arguments.data / "graphs" / name), repeats=3))


def speed(arguments: Namespace) -> None:
    """The whole Gram matrix, from each library's own graphs in memory, on one thread."""
    import grakel

    print_header("kernel", "set", "same values", "GraKeL's ms", "ours", "times faster")
    for name in SETS:
        G = read_tu(arguments.data / "graphs" / name)[0]
        labelled = [[dict(enumerate(g.neighbours)), dict(enumerate(g.labels.argmax(1).tolist()))] for g in G]
        described = [[dict(enumerate(g.neighbours)), dict(enumerate(g.labels))] for g in G[:60]]
        for kernel, settings, theirs in (
            ("WeisfeilerLehman", {}, labelled),
            ("WeisfeilerLehmanOptimalAssignment", {}, labelled),
            ("ShortestPath", {}, labelled),
            ("GraphHopper", {"kernel_type": "gaussian"}, described),
        ):
            ours = partial(getattr(kernels, kernel)(), G[: len(theirs)])
            rival = partial(getattr(grakel, kernel)(**settings).fit_transform, theirs)
            with parallel_config(n_jobs=1), threadpool_limits(1), imkern.config(cache=False):
                same = np.allclose(ours(), rival(), rtol=1e-5)
                own, other = medians((ours, 1), (rival, 1), rounds=5)
            print_row(kernel, name, same, 1e3 * other, 1e3 * own, other / own)


if __name__ == "__main__":
    run_sections(__doc__, accuracy, unnormalised, speed)
