"""The hand-made features: the classic preset, unlabelled views, shock graphs and the segmentation."""

import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import cv2
import datasets
import numpy as np
from common import error_of, percent, print_header, print_row, remembered, run_sections
from scipy import ndimage, sparse
from scipy.io import loadmat
from skimage.segmentation import find_boundaries, slic
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from imkern import ImageClassifier, ImageKernel
from imkern.features import SegmentationGraphs, ShockGraphs
from imkern.io import read_picture
from imkern.io.tables import write_table
from imkern.kernels import Walk


def first_run(arguments: Namespace) -> None:
    """The commands, with no cache, on 30 Corel photos per class, and 20 others to predict. Needs an idle machine."""
    corel = datasets.read(arguments.data, "corel1k")
    train, rest = datasets.draw(corel, 30, 0)
    test = np.concatenate([rest[corel.labels[rest] == label][:20] for label in np.unique(corel.labels)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table, chosen in (("warm-up.csv", train[::30]), ("train.csv", train), ("test.csv", test)):
            with open(folder / table, "w") as file:
                paths = (str(Path(path).resolve()) for path in corel.paths[chosen])
                write_table(file, ["path", "label"], zip(paths, corel.labels[chosen].tolist()))

        def imkern(*words: str) -> str:
            command = [sys.executable, "-m", "imkern", *words, "--no-cache"]
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        imkern("train", "warm-up.csv", "-o", "model.imkern", "--preset", "classic")
        start = time.perf_counter()
        imkern("train", "train.csv", "-o", "model.imkern", "--preset", "classic")
        said = [line.split(",")[1] for line in imkern("predict", "model.imkern", "test.csv").splitlines()[1:]]
    print(f"{percent(said != corel.labels[test]):.1f}% error, in {time.perf_counter() - start:.0f} s")


def accuracy(arguments: Namespace) -> None:
    """Error in %, beside the same model with the whole-picture colour histogram alone."""
    clutter, corel, coil = (datasets.read(arguments.data, name) for name in ("clutter", "corel1k", "coil100"))
    square = datasets.coil_angles(coil.paths) % 90 == 0
    plans = {
        "clutter, 10 per class": (clutter, [datasets.draw(clutter, 10, seed) for seed in range(10)]),
        "Corel-1K, 30 per class": (corel, [datasets.draw(corel, 30, seed) for seed in range(5)]),
        "Corel-1K, 80-20": (corel, [datasets.split(corel, 0.2, seed) for seed in range(10)]),
        "COIL-100, 4 views": (coil, [(np.flatnonzero(square), np.flatnonzero(~square & coil.held_out))]),
        "COIL-100, 80-20": (coil, [datasets.split(coil, 0.2, seed) for seed in range(3)]),
    }
    print_header("task", "splits", "histogram", "classic")
    for title, (pictures, splits) in plans.items():

        def errors(pictures: datasets.Pictures = pictures, splits: list = splits) -> list[float]:
            models = ImageClassifier(kernels=["histogram"]), ImageClassifier("classic")
            return [percent([error_of(model, pictures, *split) for split in splits]) for model in models]

        print_row(title, len(splits), *remembered(arguments.out / f"classic-{title}.json", errors))


def unlabelled(arguments: Namespace) -> None:
    """Ten draws of 20 COIL objects with 2 labelled views each; the error on the held-out unlabelled views."""
    coil, errors = datasets.read(arguments.data, "coil100"), {}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        own = np.isin(coil.labels, rng.choice(np.unique(coil.labels), 20, replace=False))
        paths, y = coil.paths[own], np.unique(coil.labels[own], return_inverse=True)[1]
        train = np.concatenate([rng.choice(np.flatnonzero(y == kind), 2, replace=False) for kind in range(20)])
        rest = np.setdiff1d(np.arange(len(y)), train)
        test, model = rest[coil.held_out[own][rest]], ImageClassifier("classic")
        said = {
            "labelled views only": model.fit(paths[train], y[train]).predict(paths[test]),
            "with the unlabelled views": model.fit(paths[train], y[train], unlabelled=paths[rest]).predict(paths[test]),
        }
        gram, partial = ImageKernel("classic").fit_transform(paths), np.where(np.isin(np.arange(len(y)), train), y, -1)
        for count in (3, 5, 7):
            near = gram >= np.sort(gram, axis=1)[:, -count - 1, None]
            spreading = LabelSpreading(lambda *_, links=near | near.T: links.astype(float), alpha=0.9, max_iter=500)
            said[f"LabelSpreading, {count} neighbours"] = spreading.fit(gram, partial).transduction_[test]
        for name, labels in said.items():
            errors.setdefault(name, []).append(np.mean(labels != y[test]))
    print_header("on the classic kernel", "error, %")
    for name, values in errors.items():
        print_row(name, percent(values))


def shocks(arguments: Namespace) -> None:
    """Five folds by object, three times; each method's settings are chosen by inner folds."""
    shapes = datasets.read(arguments.data, "silhouettes.csv")
    y, masks = shapes.labels, (np.uint8(read_picture(path)[..., 0] > 127) for path in shapes.paths)
    hu = np.array([cv2.HuMoments(cv2.moments(mask))[:, 0] for mask in masks])
    graphs = ShockGraphs().transform(shapes.paths)
    walks = [
        Walk(depth=d, mu=mu, balanced=True, vertex_kernel="gaussian")(graphs) for d in (1, 2, 3) for mu in (0.1, 0.3, 1)
    ]
    forms = hu, np.log(np.abs(hu) + 1e-30), np.sign(hu) * np.abs(hu) ** (1 / np.array([1, 2, 3, 3, 6, 4, 6]))
    on_moments = [make_pipeline(StandardScaler(), SVC(gamma=gamma)) for gamma in (0.03, 0.1, 0.3, 1)]
    candidates = {
        "Hu moments: raw, logarithms or roots": [(model, X) for X in forms for model in on_moments],
        "walks on shock graphs": [(make_pipeline(SVC(kernel="precomputed")), gram) for gram in walks],
    }
    print_header("SVM on", "error, %")
    for name, options in candidates.items():
        wrong = []
        for seed in range(3):
            for train, test in StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(y, y, shapes.groups):
                searches = []
                for model, X in options:
                    X = X[:, train] if X.shape[1] == len(y) else X
                    search = GridSearchCV(model, {"svc__C": [1, 10, 100, 1000]}, cv=StratifiedGroupKFold(4))
                    searches.append((search.fit(X[train], y[train], groups=shapes.groups[train]), X))
                best, X = max(searches, key=lambda pair: pair[0].best_score_)
                wrong += (best.predict(X[test]) != y[test])[shapes.held_out[test]].tolist()
        print_row(name, percent(wrong))


def _agreement(regions: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Boundary recall within 2 pixels, and achievable segmentation accuracy."""
    near = ndimage.distance_transform_edt(~find_boundaries(regions, mode="inner")) <= 2
    overlaps = sparse.coo_array((np.ones(truth.size), (regions.ravel(), truth.ravel()))).toarray()
    return near[find_boundaries(truth, mode="inner")].mean(), overlaps.max(1).sum() / truth.size


def segmentation(arguments: Namespace) -> None:
    """Every second BSDS photo; the others were developed on. SLIC is asked for more until it gives 100 regions."""
    found: dict[str, list] = {}
    for path in sorted((arguments.data / "bsds" / "images").iterdir())[1::2]:
        pixels, maps = read_picture(path), {}
        maps["imkern"] = SegmentationGraphs(n_regions=100, size=512).regions(pixels)
        for compactness in (5, 10, 20):
            tries = (slic(pixels, count, compactness) for count in range(100, 3000, 10))
            maps[f"SLIC, compactness {compactness}"] = next(one for one in tries if len(np.unique(one)) >= 100)
        people = loadmat(arguments.data / "bsds" / "truth" / f"{path.stem}.mat")["groundTruth"][0]
        for name, regions in maps.items():
            scores = np.mean([_agreement(regions, one["Segmentation"][0, 0]) for one in people], axis=0)
            found.setdefault(name, []).append([len(np.unique(regions)), *scores])
    print_header("method", "regions", "boundary recall", "achievable accuracy")
    for name, rows in found.items():
        count, recall, achievable = np.mean(rows, axis=0)
        print_row(name, f"{count:.0f}", f"{recall:.3f}", f"{achievable:.3f}")


if __name__ == "__main__":
    run_sections(__doc__, first_run, accuracy, unlabelled, shocks, segmentation)
