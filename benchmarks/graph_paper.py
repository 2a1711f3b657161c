"""The experiments of Harchaoui and Bach, on colour alone. A stopped run resumes from what is in --out."""

import warnings
from argparse import Namespace
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import datasets
import numpy as np
from common import percent, print_header, print_row, remembered, run_sections
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning

from imkern import Graphs
from imkern.features import ColourHistograms, SegmentationGraphs
from imkern.kernels import ChiSquared, Family, walk_bank
from imkern.learn import LowDensitySeparation, MKLClassifier

N_REGIONS = {"corel1k": 40, "coil100": 12}
PAPER = {"corel1k": (10.36, 8.52, 7.24, 6.12, 5.38), "coil100": (1.2, 0.8, 0.0, 0.0, 0.0)}
MUS, RIDGES, N_SPLITS = (0.3, 1, 2, 4), (0.001, 0.01, 0.1), 10
MKL_SAMPLE = 800  # training pictures on which the weights are learned
MKL_C = 0.3  # chosen on the development half; at 1, the kernels nearest the identity win


def _pooled(histograms: np.ndarray) -> np.ndarray:
    return histograms.reshape(-1, 4, 2, 4, 2, 4, 2).sum((2, 4, 6)).reshape(-1, 64)


def _roots(*histograms: np.ndarray) -> np.ndarray:
    return np.hstack([np.sqrt(h) / np.sqrt(h).sum(1, keepdims=True) for h in histograms]) / len(histograms)


LABELS = {
    "512 bins": lambda h: h,
    "64 bins": _pooled,
    "roots of 512 bins": _roots,
    "roots of 64 and 512 bins": lambda h: _roots(h, _pooled(h)),
}


class Design(NamedTuple):
    """The defaults were chosen on the development half of Corel, which is in every training part."""

    labels: str = "roots of 64 and 512 bins"
    discount: bool = True  # whether a region counts less if the picture has many like it
    balanced: bool = True
    mu: float = 0.3

    def graphs(self, paths: np.ndarray, n_regions: int) -> Graphs:
        lists = []
        for neighbours, colours, areas in SegmentationGraphs(n_regions=n_regions).transform(paths):
            labels = LABELS[self.labels](colours)
            repeats = (np.sqrt(labels) @ np.sqrt(labels).T) ** 2 @ areas**0.3
            lists.append((neighbours, labels, areas / repeats**1.5 if self.discount else areas))
        return Graphs.from_lists(lists)

    def bank(self) -> Family:
        return walk_bank(mu=self.mu, balanced=self.balanced, lam=0.01, branching=0.3 if self.balanced else 1.0)


def stored_stack(arguments: Namespace, name: str) -> np.ndarray:
    """The bank as a memory map of shape (100, n, n)."""
    file, paths = arguments.out / f"bank-{name}.npy", datasets.read(arguments.data, name).paths
    if not file.exists():
        draft = np.lib.format.open_memmap(file.with_suffix(".part"), "w+", np.float32, (100, len(paths), len(paths)))
        Design().bank()(Design().graphs(paths, N_REGIONS[name]), out=draft.transpose(1, 2, 0)).flush()
        file.with_suffix(".part").replace(file)
    return np.load(file, mmap_mode="r")


def histogram_grams(paths: np.ndarray, labels: list[str]) -> list[np.ndarray]:
    whole, family = ColourHistograms(size=384).transform(paths), Family.grid(ChiSquared(), mu=MUS)
    return [gram for name in labels for gram in family(LABELS[name](whole)).transpose(2, 0, 1)]


def _spread(gram: np.ndarray) -> float:
    return float(np.diag(gram).mean() - gram.mean())


def _least_squares(gram: np.ndarray, y: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """A least-squares SVM: its coefficients, and its leave-one-out scores."""
    factor = lapack.dpotrf(gram.astype(np.float64) + ridge * _spread(gram) * np.eye(len(y)), lower=True)[0]
    half, targets = lapack.dtrtri(factor, lower=True)[0], np.eye(y.max() + 1)[y] - 1 / (y.max() + 1)
    coefficients = half.T @ (half @ targets)
    return coefficients, targets - coefficients / (half**2).sum(0)[:, None]


def _loss(gram: np.ndarray, y: np.ndarray, ridge: float) -> float:
    """Leave-one-out errors, each softened by its margin, so that kernels without errors still differ."""
    scores = _least_squares(gram, y, ridge)[1]
    own = scores[np.arange(len(y)), y]
    scores[np.arange(len(y)), y] = -np.inf
    return float(np.mean(1 - np.tanh(5 * (own - scores.max(1)))))


def tuned_error(grams: list[np.ndarray], y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    """With the matrix, and then the ridge, that do best on left-out training pictures."""
    gram = min(grams, key=lambda gram: _loss(gram[train][:, train], y[train], RIDGES[1]))
    inner = gram[train][:, train]
    ridge = min(RIDGES, key=partial(_loss, inner, y[train]))
    return float(np.mean((gram[test][:, train] @ _least_squares(inner, y[train], ridge)[0]).argmax(1) != y[test]))


def _one_split(stack: np.ndarray, histograms: list, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict:
    kernels = Design().bank().kernels

    def layers(arity: int, weighted: bool) -> list[np.ndarray]:
        return [g for g, k in zip(stack, kernels.values()) if k.arity == arity and (k.area_power > 0) == weighted]

    sample = np.sort(np.random.default_rng(0).permutation(train)[:MKL_SAMPLE])
    inner = np.array([gram[sample][:, sample] for gram in stack])
    spreads = np.array(list(map(_spread, inner)), np.float32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mkl = MKLClassifier(names=list(kernels), C=MKL_C, max_iter=30)
        mkl.fit((inner / spreads[:, None, None]).transpose(1, 2, 0), y[sample])
    combined = sum(w / spread * gram for w, spread, gram in zip(mkl.weights_.values(), spreads, stack) if w)
    methods = histograms, layers(1, False), layers(3, False), layers(3, True), [combined]
    errors = [tuned_error(grams, y, train, test) for grams in methods]
    return {"errors": errors, "weights": mkl.weights_, "gap": mkl.duality_gap_}


def table(arguments: Namespace) -> None:
    """Error in %. H may choose among all the labels."""
    for name in N_REGIONS:
        pictures, stack = datasets.read(arguments.data, name), stored_stack(arguments, name)
        y, histograms = np.unique(pictures.labels, return_inverse=True)[1], histogram_grams(pictures.paths, [*LABELS])
        found: list[Any] = []
        for seed in range(N_SPLITS):
            compute = partial(_one_split, stack, histograms, y, *datasets.split(pictures, 0.2, seed))
            found.append(remembered(arguments.out / f"graphs-{name}-{seed}.json", compute))
        print_header(f"{name}, {N_REGIONS[name]} regions", "H", "W", "TW", "wTW", "M")
        print_row("the paper", *PAPER[name])
        print_row("ours", *(100 * np.mean([one["errors"] for one in found], 0)))
        print_header(f"M's kernels (largest duality gap {max(one['gap'] for one in found):.3f})", "mean weight")
        for kernel, total in sum((Counter(one["weights"]) for one in found), Counter()).most_common(5):
            print_row(kernel, total / N_SPLITS)


def unlabelled(arguments: Namespace) -> None:
    """Low density separation on the bank's mean, with 10% labelled and 10% to test; error in %, over five draws."""
    shares = (0, 0.1, 0.2, 0.4, 0.6, 0.8)
    print_header("unlabelled", *(f"{share:.0%}" for share in shares))
    for name in N_REGIONS:
        pictures, errors = datasets.read(arguments.data, name), np.zeros((5, len(shares)))
        gram, y = stored_stack(arguments, name).mean(0), np.unique(pictures.labels, return_inverse=True)[1]
        for seed, row in enumerate(errors):
            rest, test = datasets.split(pictures, 0.1, seed)
            rest = np.random.default_rng(seed).permutation(rest)
            known = np.concatenate([rest[y[rest] == kind][: round(0.1 * np.sum(y == kind))] for kind in np.unique(y)])
            for k, share in enumerate(shares):
                train = np.append(known, rest[~np.isin(rest, known)][: round(share * len(y))])
                model = LowDensitySeparation().fit(gram[train][:, train], np.where(np.isin(train, known), y[train], -1))
                row[k] = 1 - model.score(gram[test][:, train], y[test])
        print_row(name, *(100 * errors.mean(0)))


def ablation(arguments: Namespace) -> None:
    """How the design was chosen: leave-one-out error in % on the development half of Corel, at the best ridge."""
    corel = datasets.read(arguments.data, "corel1k")
    paths, y = corel.paths[~corel.held_out], np.unique(corel.labels[~corel.held_out], return_inverse=True)[1]
    literal = Design("512 bins", discount=False, balanced=False)
    balanced = literal._replace(balanced=True)
    designs = {
        "as in the paper: exact, 512 bins, μ = 0.3": (literal, 40),
        "balanced": (balanced, 40),
        "balanced, μ = 1": (balanced._replace(mu=1.0), 40),
        "balanced, 12 regions": (balanced, 12),
        "balanced, 100 regions": (balanced, 100),
        "balanced, 64 bins": (balanced._replace(labels="64 bins"), 40),
        "balanced, roots of 512 bins": (balanced._replace(labels="roots of 512 bins"), 40),
        "balanced, roots of 64 and 512 bins": (Design(discount=False), 40),
        "the same, and repeated regions discounted": (Design(), 40),
    }

    def least(grams: Any) -> float:
        return min(percent(_least_squares(gram, y, ridge)[1].argmax(1) != y) for gram in grams for ridge in RIDGES)

    def measure(design: Design, n_regions: int) -> list[float]:
        # Two settings of the bank's ten keep this quick.
        kernels = {name: k for name, k in design.bank().kernels.items() if k.area_power == 0.3 and k.depth <= 5}
        grams = Family(kernels)(design.graphs(paths, n_regions)).transpose(2, 0, 1)
        return [least(part) for part in (histogram_grams(paths, [design.labels]), grams[:1], grams[1:5], grams[6:])]

    print_header("design", "H on the same labels", "regions, no edges", "best walk", "best tree-walk")
    for index, (title, design) in enumerate(designs.items()):
        print_row(title, *remembered(arguments.out / f"graphs-ablation-{index}.json", partial(measure, *design)))


if __name__ == "__main__":
    run_sections(__doc__, table, unlabelled, ablation)
