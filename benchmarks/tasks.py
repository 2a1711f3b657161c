"""Retrieval, clustering, outliers, regression, ranking and explanations, on held-out pictures."""

from argparse import Namespace
from typing import Any

import datasets
import numpy as np
from common import percent, print_header, print_row, run_sections
from few_labels import embeddings
from PIL import Image
from sklearn.cluster import SpectralClustering
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import normalize

import imkern
from imkern.features import ColourHistograms
from imkern.kernels import ChiSquared
from imkern.learn import RankingSVM
from imkern.learn.clustering import cluster_points
from imkern.mercer.diagnosis import centred

PRESETS = ("classic", "deep")
COLUMNS = ("colour histogram", "class token", *PRESETS)


def rival_grams(paths: np.ndarray) -> list[np.ndarray]:
    """exp(−χ²) of the colour histograms, and the cosine of the class tokens."""
    tokens = normalize(np.split(embeddings(paths), 2, axis=1)[0])
    return [ChiSquared()(ColourHistograms().transform(paths)), tokens @ tokens.T]


def retrieval(arguments: Namespace) -> None:
    """Held-out queries against the whole set, each without itself. `clutter` has only 15 others per class."""
    print_header("precision", *COLUMNS)
    for name, k in (("corel1k", 20), ("clutter", 15)):
        pictures = datasets.read(arguments.data, name)
        queries, number = np.flatnonzero(pictures.held_out), {path: i for i, path in enumerate(pictures.paths)}
        rankings = [np.argsort(-gram[queries])[:, : k + 1] for gram in rival_grams(pictures.paths)]
        for preset in PRESETS:
            found = imkern.ImageIndex(preset).fit(pictures.paths).search(pictures.paths[queries], k + 1)
            rankings.append(np.array([[number[path] for path in hits.paths] for hits in found]))
        hits = [
            [pictures.labels[row[row != q][:k]] == pictures.labels[q] for q, row in zip(queries, r)] for r in rankings
        ]
        print_row(f"{name}, at {k}", *(f"{np.mean(one):.3f}" for one in hits))


def clustering(arguments: Namespace) -> None:
    """Of all 1000 Corel photos. A rival gets the better of spectral clustering and of imkern's own method."""
    corel = datasets.read(arguments.data, "corel1k")

    def nmi(labels: np.ndarray) -> float:
        return normalized_mutual_info_score(corel.labels[corel.held_out], labels[corel.held_out])

    def best(gram: np.ndarray) -> float:
        values, vectors = np.linalg.eigh(centred(gram))
        spectral = SpectralClustering(10, affinity="precomputed_nearest_neighbors", random_state=0)
        own = cluster_points(vectors[:, values > 1e-4] * np.sqrt(values[values > 1e-4]), 10)
        return max(nmi(own), nmi(spectral.fit_predict(np.maximum(1 - gram, 0))))

    print_header("NMI", *COLUMNS)
    given, chosen = ([imkern.cluster(corel.paths, k, preset=preset).labels for preset in PRESETS] for k in (10, None))
    print_row("10 clusters", *(f"{v:.3f}" for v in (*map(best, rival_grams(corel.paths)), *map(nmi, given))))
    print_row("number chosen", "", "", *(f"{nmi(labels):.3f} ({labels.max() + 1})" for labels in chosen))


def _oddness(rows: np.ndarray, neighbours: int) -> np.ndarray:
    return -np.sort(rows, axis=1)[:, -neighbours:].mean(1)


def outliers(arguments: Namespace) -> None:
    """The rivals use as many neighbours as imkern does."""
    print_header("AUROC", *COLUMNS)
    corel, rng, areas = datasets.read(arguments.data, "corel1k"), np.random.default_rng(0), []
    grams = [gram - 9 * np.eye(len(gram)) for gram in rival_grams(corel.paths)]
    for label in np.repeat(np.unique(corel.labels), 5):
        strangers = rng.choice(np.flatnonzero((corel.labels != label) & corel.held_out), 5, replace=False)
        both = np.append(np.flatnonzero(corel.labels == label), strangers)
        scores = [_oddness(gram[np.ix_(both, both)], 20) for gram in grams]
        scores += [imkern.outliers(corel.paths[both], preset=preset).scores for preset in PRESETS]
        scored = corel.held_out[both]
        areas.append([roc_auc_score(corel.labels[both][scored] != label, one[scored]) for one in scores])
    print_row("a Corel class with 5% strangers", *(f"{area:.3f}" for area in np.mean(areas, 0)))


def angles(arguments: Namespace) -> None:
    """For each of 8 COIL objects: learn from the views at 0°, 20°, ... 160° and 175°, and test the other 26."""
    coil, errors, orders = datasets.read(arguments.data, "coil100_all_views"), [], []
    degrees = datasets.coil_angles(coil.paths)
    for label in np.unique(coil.labels):
        own = (coil.labels == label) & (degrees <= 175)
        paths, y = coil.paths[own], degrees[own].astype(float)
        train, test = (np.flatnonzero(((y % 20 == 0) | (y == 175)) == side) for side in (True, False))
        grams = [(g[np.ix_(train, train)], g[np.ix_(test, train)]) for g in rival_grams(paths)]
        search = GridSearchCV(
            KernelRidge(kernel="precomputed"),
            {"alpha": np.logspace(-5, 0, 6)},
            scoring="neg_mean_absolute_error",
            cv=GroupKFold(10),
        )
        predicted = [search.fit(fit, y[train] - 87.5, groups=train).predict(rows) + 87.5 for fit, rows in grams]
        for preset in PRESETS:
            predicted.append(
                imkern.ImageRegressor(preset, find_groups=False).fit(paths[train], y[train]).predict(paths[test])
            )
            kernel = imkern.ImageKernel(preset)
            grams.append((kernel.fit_transform(paths[train]), kernel.transform(paths[test])))
        errors.append(np.abs(predicted - y[test]).mean(1))
        known, unseen = (np.argwhere(y[side, None] > y[side]) for side in (train, test))
        orders.append([RankingSVM(C=1000).fit(fit, known).score(rows, unseen) for fit, rows in grams])
    print_header("viewing angle", *COLUMNS)
    print_row("regression: mean error in degrees", *np.mean(errors, 0))
    print_row("ranking: % of pairs in order", *(100 * np.mean(orders, 0)))


def _blanked(scene: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """The tenth of the picture with the highest priority, in grey."""
    mask = Image.fromarray(priority >= np.quantile(priority, 0.9)).resize(scene.shape[1::-1])
    return np.where(np.array(mask)[..., None], np.uint8(128), scene)


def heat(arguments: Namespace) -> None:
    """Scenes made as `clutter` is: 15 objects, with 10 views each to train on and 3 to explain."""
    coil, photos = (datasets.read(arguments.data, name) for name in ("coil100", "corel1k"))
    rng, scenes = np.random.default_rng(0), []
    for label in rng.choice(np.unique(coil.labels), 15, replace=False):
        for view in rng.choice(coil.paths[coil.labels == label], 13, replace=False):
            scenes.append((*datasets.encrust(view, rng.choice(photos.paths), 256, 128, rng), label))
    train: Any = [scene for i, scene in enumerate(scenes) if i % 13 < 10]
    print_header("preset", "object's % of area", "of positive heat", "score lost: hottest blanked", "random blanked")
    for preset in PRESETS:
        model, found = imkern.ImageClassifier(preset).fit([s[0] for s in train], [s[2] for s in train]), []
        for scene, mask, label in (scene for i, scene in enumerate(scenes) if i % 13 >= 10):
            why = model.explain(scene, label)
            positive, inside = np.maximum(why.heat, 0), mask.reshape(64, 4, 64, 4).mean((1, 3))
            moved = np.roll(why.heat, rng.integers(64, size=2), (0, 1))  # the same shapes, anywhere
            scores = model.decision_function([_blanked(scene, one) for one in (why.heat, moved)])
            lost = why.value - scores[:, model.classes_.tolist().index(label)]
            found.append([percent(mask), 100 * np.sum(positive * inside) / positive.sum(), *lost])
        print_row(preset, *np.mean(found, 0))


if __name__ == "__main__":
    run_sections(__doc__, retrieval, clustering, outliers, angles, heat)
