"""The experiment of Boughorbel, Tarel and Fleuret: one COIL object against others, all on cluttered backgrounds."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import datasets
import numpy as np
from common import percent, print_header, print_row, remembered, run_sections
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from imkern import ImageClassifier
from imkern.features import ColourHistograms, HarrisJets
from imkern.kernels import ChiSquared, Family, Matching, Normalized, Summation
from imkern.mercer import Clip, sweep_sigma
from imkern.report import plot_spectrum
from imkern.report.figures import new_figure, save_figure

SIGMAS, MUS, CS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0), (0.1, 0.3, 1.0, 2.0, 4.0), (1, 10, 100, 1000)
N_SPLITS, N_NEGATIVES, SIDE = 10, 93, 128
PAPER = {
    "summation, 50 points": 23.49,
    "matching, 50 points": 9.58,
    "summation, 90 points": 15.51,
    "matching, 90 points": 3.08,
    "2-NN, 64-bin histogram": 7.42,
    "SVM, 64-bin histogram": 6.58,
    "matching, 70 points": 4.23,
    "the classic preset": "",
}


def tasks(arguments: Namespace) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """Per object: its 72 views and 93 of other objects, each on a photo of its own."""
    positives, others, photos = (datasets.read(arguments.data, n) for n in ("coil100_all_views", "coil100", "corel1k"))
    for seed, name in enumerate(np.unique(positives.labels)):
        rng, own = np.random.default_rng(seed), positives.paths[positives.labels == name]
        views = [*own, *rng.choice(others.paths[others.labels != name], N_NEGATIVES, replace=False)]
        backgrounds = rng.choice(photos.paths, len(views), replace=False)
        scenes = [datasets.encrust(view, photo, SIDE, SIDE, rng)[0] for view, photo in zip(views, backgrounds)]
        yield name, scenes, np.arange(len(views)) < len(own)


def _errors(gram: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Per C: the share of errors, and the hinge loss that breaks ties."""
    repair = Clip()
    fitted, rows = repair.fit_transform(gram[np.ix_(train, train)]), repair.transform(gram[np.ix_(test, train)])
    margins = [
        (2 * y[test] - 1) * SVC(kernel="precomputed", C=C).fit(fitted, y[train]).decision_function(rows) for C in CS
    ]
    return np.column_stack([np.mean(np.less_equal(margins, 0), 1), np.maximum(1 - np.array(margins), 0).mean(1)])


def tuned_error(stack: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    """With the layer and the C that do best in five folds of the training part."""
    folds = [(train[a], train[b]) for a, b in StratifiedKFold(5, shuffle=True, random_state=0).split(train, y[train])]
    losses = np.array([np.mean([_errors(gram, y, *fold) for fold in folds], 0) for gram in stack.transpose(2, 0, 1)])
    layer, C = np.unravel_index((losses @ (1, 0.01)).argmin(), losses.shape[:2])
    return _errors(stack[:, :, layer], y, train, test)[C, 0]


def _one_object(scenes: list[np.ndarray], y: np.ndarray) -> dict[str, float]:
    histograms = ColourHistograms(bins=4).transform(scenes)
    stacks = {"SVM, 64-bin histogram": Family.grid(ChiSquared(), mu=MUS)(histograms)}
    for name in (name for name in PAPER if name.endswith("points")):
        kernel = Normalized(Matching() if name.startswith("matching") else Summation())
        stacks[name] = Family.grid(kernel, kernel__sigma=SIGMAS)(
            HarrisJets(n_points=int(name.split()[1])).transform(scenes)
        )
    distances, errors = -np.log(ChiSquared()(histograms)), {name: [] for name in PAPER}
    for train, test in StratifiedShuffleSplit(N_SPLITS, test_size=0.3, random_state=0).split(y, y):
        for name, stack in stacks.items():
            errors[name].append(tuned_error(stack, y, train, test))
        neighbours = KNeighborsClassifier(2, metric="precomputed").fit(distances[np.ix_(train, train)], y[train])
        errors["2-NN, 64-bin histogram"].append(1 - neighbours.score(distances[np.ix_(test, train)], y[test]))
        model = ImageClassifier("classic").fit([scenes[i] for i in train], y[train])
        errors["the classic preset"].append(1 - model.score([scenes[i] for i in test], y[test]))
    return {name: percent(values) for name, values in errors.items()}


def tables(arguments: Namespace) -> None:
    """Tables 1 and 2: error in %."""
    found: list[Any] = [
        remembered(arguments.out / f"matching-{name}.json", partial(_one_object, scenes, y))
        for name, scenes, y in tasks(arguments)
    ]
    print_header("method", "the paper", "ours", "best object", "worst")
    for name, published in PAPER.items():
        errors = [one[name] for one in found]
        print_row(name, published, float(np.mean(errors)), min(errors), max(errors))


def figures(arguments: Namespace) -> None:
    """Figures 2 and 3, on the first object."""
    _, scenes, y = next(tasks(arguments))
    sigmas = [0.001, 0.003, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 30, 100]
    sweep = sweep_sigma(Normalized(Matching()), HarrisJets(n_points=90).transform(scenes), y, sigmas=sigmas)
    figure = new_figure(13, 3.8)
    spectra, errors, bounds = figure.subplots(1, 3)
    for sigma in (0.3, 1, 3, 10):
        plot_spectrum(sweep.diagnoses[sigmas.index(sigma)], label=f"σ = {sigma}", ax=spectra)
    spectra.set_title("Figure 2: eigenvalues")
    indefinite = np.array([not found.positive_semidefinite for found in sweep.diagnoses])
    errors.plot(sigmas, 100 * sweep.errors, "o-")
    errors.plot(sweep.sigmas[indefinite], 100 * sweep.errors[indefinite], "x", ms=11, color="C3", label="indefinite")
    errors.set(xscale="log", xlabel="σ", ylabel="validation error, %", title="Figure 3a: error")
    errors.legend()
    estimates = np.array([bound.estimate for bound in sweep.bounds], float)
    bounds.plot(sigmas, estimates, "o-")
    bounds.axhline(1, color="black", linewidth=0.6)
    bounds.set(xscale="log", yscale="log", xlabel="σ", ylabel="bound", title="Figure 3b: the bound on p_d")
    save_figure(figure, arguments.out / "matching-figures.png")
    print_header("σ", "validation error", "least eigenvalue", "diagonally dominant", "bound on p_d")
    for sigma, error, found, estimate in zip(sigmas, sweep.errors, sweep.diagnoses, estimates):
        print_row(
            f"{sigma:g}", 100 * error, f"{found.min_eigenvalue:.2g}", found.diagonally_dominant, f"{estimate:.2g}"
        )


if __name__ == "__main__":
    run_sections(__doc__, tables, figures)
