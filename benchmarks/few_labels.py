"""The presets against a linear probe on the same backbone, and how far their confidence can be trusted.

The section `timing` needs the deep extra and an idle machine.
"""

from argparse import Namespace
from functools import partial
from timeit import timeit
from typing import Any

import datasets
import numpy as np
from common import error_of, percent, print_header, print_row, remembered, run_sections
from PIL import Image
from scipy.stats import ttest_rel
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import imkern
from imkern import ImageClassifier
from imkern.backbones import DEFAULT_BACKBONE, load_backbone, locate
from imkern.pipeline.presets import make_kernel

SETS = ("clutter", "beans", "neu", "eurosat", "corel1k", "magnetic_tile.csv")
PRESETS = ("deep", "deep-only", "classic", "fast")
N_DRAWS = 10


def probes() -> dict[str, Any]:
    ridge = RidgeClassifierCV((0.01, 0.1, 1.0))
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "ridge": make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge),
    }


def embeddings(paths: np.ndarray) -> np.ndarray:
    channels = make_kernel("deep").extraction.describe(list(paths)).channels
    return np.hstack([channels.at("tokens/class_token"), channels.at("tokens/mean_patch")], dtype=np.float64)


def _trials(pictures: datasets.Pictures, shots: int) -> dict[str, list[Any]]:
    """Per method and draw: whether each test picture was right, and for the presets how confident."""
    found: dict[str, list[Any]] = {}
    X, y = embeddings(pictures.paths), pictures.labels
    for seed in range(N_DRAWS):
        train, test = datasets.draw(pictures, shots, seed)
        for name, probe in probes().items():
            found.setdefault(name, []).append(
                {"right": (probe.fit(X[train], y[train]).predict(X[test]) == y[test]).tolist()}
            )
        groups = None if pictures.groups is None else pictures.groups[train]
        for preset in PRESETS if shots == 10 else PRESETS[:1]:
            said = list(
                ImageClassifier(preset).fit(pictures.paths[train], y[train], groups).review(pictures.paths[test])
            )
            right = [bool(one.label == label) for one, label in zip(said, y[test])]
            doubts = {"confidence": [one.confidence for one in said], "review": [one.needs_review for one in said]}
            found.setdefault(preset, []).append({"right": right} | doubts)
    return found


def trials(arguments: Namespace, name: str, shots: int) -> dict[str, list[Any]]:
    compute = partial(_trials, datasets.read(arguments.data, name), shots)
    return remembered(arguments.out / f"few-labels-{name}-{shots}.json", compute)


def accuracy(arguments: Namespace) -> None:
    """Error in %. p is from a two-sided t-test of deep against the rival, paired by draw."""
    for shots in (10, 5, 1):
        methods, rows = ["logistic", "ridge", *(PRESETS if shots == 10 else PRESETS[:1])], []
        print_header(f"{shots} per class", "rival", *methods, "p")
        for name in SETS:
            errors = {
                m: [1 - np.mean(t["right"]) for t in found] for m, found in trials(arguments, name, shots).items()
            }
            rival = min(errors["logistic"], errors["ridge"], key=np.mean)
            rows.append([percent(rival), *(percent(errors[method]) for method in methods)])
            print_row(name, *rows[-1], f"{ttest_rel(errors['deep'], rival).pvalue:.3f}")
        for title, means in (("mean", np.mean(rows, 0)), ("without clutter", np.mean(rows[1:], 0))):
            print_row(title, *means, f"deep is {1 - means[3] / means[0]:.1%} below the rival")


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Over ten bins of equal width."""
    return float(np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(right))


def trust(arguments: Namespace) -> None:
    """At 10 pictures per class. The strangers are 30 held-out pictures of each set that shares no photos with it."""
    sets = {name: datasets.read(arguments.data, name) for name in SETS}
    rng = np.random.default_rng(0)
    samples = {name: rng.choice(one.paths[one.held_out], 30, replace=False) for name, one in sets.items()}
    for preset in ("deep", "classic"):
        print_header(preset, "calibration error", "% marked: of strangers", "of its mistakes", "of its right answers")
        for name, pictures in sets.items():
            draws = trials(arguments, name, 10)[preset]
            right, confidence, marked = (
                np.concatenate([t[k] for t in draws]) for k in ("right", "confidence", "review")
            )
            others = [
                p
                for other, some in samples.items()
                if other != name and {name, other} != {"clutter", "corel1k"}
                for p in some
            ]
            strangers = []
            for train, _ in (datasets.draw(pictures, 10, seed) for seed in range(3)):
                groups = None if pictures.groups is None else pictures.groups[train]
                model = ImageClassifier(preset).fit(pictures.paths[train], pictures.labels[train], groups)
                strangers += [one.needs_review for one in model.review(others)]
            shares = (percent(values) if len(values) else "" for values in (strangers, marked[~right], marked[right]))
            print_row(name, f"{calibration_error(confidence, right):.3f}", *shares)


def groups(arguments: Namespace) -> None:
    """The accuracy that `evaluate` estimates on the magnetic tiles."""
    tiles = datasets.read(arguments.data, "magnetic_tile.csv")
    print_header("preset", "true groups", "groups found", "no groups")
    for preset in ("deep", "classic"):
        settings = ((tiles.groups, True), (None, True), (None, False))
        models = [(ImageClassifier(preset, find_groups=find), given) for given, find in settings]
        found = [imkern.evaluate(m, tiles.paths, tiles.labels, given, repeats=3, probe=False) for m, given in models]
        print_row(preset, *(percent(one.summary["accuracy"]) for one in found))


def suggest(arguments: Namespace) -> None:
    """From one label per class, two rounds that each add as many labels as there are classes. Error in %."""
    print_header("deep", "suggested", "random")
    for name in SETS:
        pictures, errors = datasets.read(arguments.data, name), []
        units = np.arange(len(pictures.paths)) if pictures.groups is None else pictures.groups
        for seed in range(N_DRAWS):
            rng, (start, test) = np.random.default_rng(seed), datasets.draw(pictures, 1, seed)
            test = test[np.isin(units[test], rng.choice(np.unique(units[test]), len(set(units[test])) // 2, False))]
            pool = rng.permutation(np.setdiff1d(np.flatnonzero(~np.isin(units, units[test])), start))[:200]
            chosen, model = start, ImageClassifier("deep")
            for _ in range(2):
                rest = np.setdiff1d(pool, chosen)
                model.fit(pictures.paths[chosen], pictures.labels[chosen])
                chosen = np.append(chosen, rest[model.suggest(pictures.paths[rest], len(start))])
            random = np.append(start, pool[: 2 * len(start)])
            errors.append([error_of(model, pictures, train, test) for train in (chosen, random)])
        print_row(name, *(100 * np.mean(errors, axis=0)))


def _probe_from_pictures(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> None:
    """As one would write it without imkern: batches, with torch on every core."""
    import torch

    backbone: Any = load_backbone(DEFAULT_BACKBONE, engine="torch")
    settings = locate(DEFAULT_BACKBONE, None).read_json("preprocessor_config.json")
    vectors = []
    for batch in np.array_split(np.append(train, test), (len(train) + len(test)) // 8):
        squares = [Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC) for path in batch]
        values = ((np.array(squares) / 255 - settings["image_mean"]) / settings["image_std"]).transpose(0, 3, 1, 2)
        with torch.inference_mode():
            tokens = backbone.model(pixel_values=torch.tensor(values, dtype=torch.float32, device=backbone.device))[0]
        vectors += torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).tolist()
    probes()["ridge"].fit(vectors[: len(train)], labels).predict(vectors[len(train) :])


def timing(arguments: Namespace) -> None:
    """From files to predictions, at 10 per class and with 50 test pictures; the backbone is loaded, the cache off."""
    print_header("set", "rival, seconds", "deep, times as long", "deep-only")
    totals = np.zeros(3)
    with imkern.config(cache=False):
        for name in ("warm-up", *SETS):
            pictures = datasets.read(arguments.data, name if name in SETS else "beans")
            train, test = datasets.draw(pictures, 10, 0)
            train, test = (train, test[:50]) if name in SETS else (train[::4], test[:2])
            calls = [partial(_probe_from_pictures, pictures.paths[train], pictures.labels[train], pictures.paths[test])]
            calls += [partial(error_of, ImageClassifier(preset), pictures, train, test) for preset in PRESETS[:2]]
            seconds = np.array([timeit(call, number=1) for call in calls])
            if name in SETS:
                totals += seconds
                print_row(name, seconds[0], *seconds[1:] / seconds[0])
    print_row("all", totals[0], *totals[1:] / totals[0])


if __name__ == "__main__":
    run_sections(__doc__, accuracy, trust, groups, suggest, timing)
