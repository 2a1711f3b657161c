"""The experiment of Boughorbel, Tarel and Fleuret: one COIL object against others, all on cluttered backgrounds."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import datasets
import numpy as np
from common import error_of, percent, print_header, print_row, remembered, run_sections
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from imkern import FeatureSets, ImageClassifier
from imkern.features import ColourHistograms, HarrisJets
from imkern.features.points import harris_points, jets
from imkern.features.spread_points import lab_jets, spread_points
from imkern.kernels import ChiSquared, Family, Matching, Normalized, Summation
from imkern.learn import LeastSquaresSVM
from imkern.mercer import Clip, sweep_sigma
from imkern.report import plot_spectrum
from imkern.report.figures import new_figure, save_figure

SIGMAS, MUS, CS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0), (0.1, 0.3, 1.0, 2.0, 4.0), (1, 10, 100, 1000)
N_SPLITS, N_NEGATIVES, SIDE = 10, 93, 128
# Every second of the hardest objects by a first ranking, with a plain ridge as the learner. None of them is scored.
DEVELOPMENT = ("obj061", "obj068", "obj092", "obj065", "obj064", "obj037", "obj009", "obj089")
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


class Task(NamedTuple):
    scenes: list[np.ndarray]
    y: np.ndarray
    views: np.ndarray  # which view each scene shows
    masks: np.ndarray

    def splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """70/30 by view, so that no view is on both sides."""
        for rng in map(np.random.default_rng, range(N_SPLITS)):
            shuffled = [rng.permutation(np.unique(self.views[self.y == side])) for side in (False, True)]
            is_test = np.isin(self.views, np.concatenate([own[: round(0.3 * len(own))] for own in shuffled]))
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def error(self, gram: np.ndarray) -> float:
        """In %, of the models' own learner."""
        errors = []
        for train, test in self.splits():
            svm = LeastSquaresSVM().fit(gram[np.ix_(train, train)], self.y[train], self.views[train])
            errors.append(1 - svm.score(gram[np.ix_(test, train)], self.y[test]))
        return percent(errors)


def hardest_tasks(arguments: Namespace, *, development: bool) -> dict[str, tuple[float, Task]]:
    """The development objects, or the 8 others on which the 64-bin histogram errs most; each with that error.

    Each has 24 views here. They are pasted on three photos each, against 93 views of other objects.
    """
    coil, photos = (datasets.read(arguments.data, name) for name in ("coil100", "corel1k"))
    names = np.unique(coil.labels).tolist()

    def task(name: str) -> Task:
        rng = np.random.default_rng(names.index(name))
        others = rng.choice(np.flatnonzero(coil.labels != name), N_NEGATIVES, replace=False)
        views = np.append(np.repeat(np.flatnonzero(coil.labels == name), 3), others)
        backgrounds = rng.choice(photos.paths, len(views), replace=False)
        scenes, masks = zip(*(datasets.encrust(*pair, SIDE, SIDE, rng) for pair in zip(coil.paths[views], backgrounds)))
        return Task(list(scenes), coil.labels[views] == name, views, np.array(masks))

    def histogram_error(one: Task) -> float:
        return one.error(ChiSquared()(ColourHistograms(bins=4).transform(one.scenes)))

    errors = remembered(arguments.out / "matching-hardness.json", lambda: {n: histogram_error(task(n)) for n in names})
    ranked = [name for name in sorted(names, key=lambda name: -errors[name]) if (name in DEVELOPMENT) == development]
    return {name: (errors[name], task(name)) for name in ranked[:8]}


def hard(arguments: Namespace) -> None:
    """Error in % on the half of the hardest objects that was not used for development."""

    def errors_of(task: Task, kernel: str) -> float:
        errors = []
        for train, test in task.splits():
            model = ImageClassifier("classic", kernels=[kernel])
            model.fit([task.scenes[i] for i in train], task.y[train], task.views[train])
            errors.append(1 - model.score([task.scenes[i] for i in test], task.y[test]))
        return percent(errors)

    print_header("object", "64-bin histogram", "corner-matching", "matching")
    rows = []
    for name, (histogram, task) in hardest_tasks(arguments, development=False).items():
        rows.append([histogram, errors_of(task, "corner-matching"), errors_of(task, "matching")])
        print_row(name, *rows[-1])
    print_row("mean", *np.mean(rows, 0))


def design(arguments: Namespace) -> None:
    """Error in % on the development half of the hardest objects, by the bandwidth factor."""
    developed, factors = [task for _, task in hardest_tasks(arguments, development=True).values()], (4, 12, 32)
    places = {"90 corners": lambda pixels: harris_points(pixels, 90, 4), "corners and a grid": spread_points}
    descriptors = {
        "the paper's jets": lambda pixels, points: HarrisJets()._descriptors(jets(pixels, points, 2.0)),
        "Lab jets": lambda pixels, points: lab_jets(pixels, points)[:, :18],
        "Lab jets and grain": lab_jets,
    }
    print_header("points", "% on the object", "descriptors", *map(str, factors))
    for where, place in places.items():
        points = [list(map(place, task.scenes)) for task in developed]
        inside = [
            mask[tuple(own.T)].mean()
            for task, all_ in zip(developed, points)
            for mask, own in zip(task.masks[:72], all_)
        ]
        for what, describe in descriptors.items():
            errors = []
            for task, own in zip(developed, points):
                X = FeatureSets.from_arrays(map(describe, task.scenes, own))
                sigmas = np.sqrt(X.values.var(0).sum() / factors)
                grams = Family.grid(Normalized(Matching()), kernel__sigma=sigmas)(X).transpose(2, 0, 1)
                errors.append(list(map(task.error, grams)))
            print_row(where, percent(inside), what, *np.mean(errors, 0))


def elsewhere(arguments: Namespace) -> None:
    """That the points for hard objects cost nothing elsewhere: error in % from 10 per class, over 5 draws."""
    kernels = ("corner-matching", "matching")
    print_header("set", *kernels)
    for name in ("corel1k", "beans", "eurosat", "neu", "trash", "clutter"):
        pictures = datasets.read(arguments.data, name)
        draws = [datasets.draw(pictures, 10, seed) for seed in range(5)]
        models = [ImageClassifier("classic", kernels=[kernel]) for kernel in kernels]
        print_row(name, *(percent([error_of(model, pictures, *draw) for draw in draws]) for model in models))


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
    run_sections(__doc__, tables, hard, design, elsewhere, figures)
