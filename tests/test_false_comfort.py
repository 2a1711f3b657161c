"""`evaluate` says so when its figure flatters, and tests saved models and given splits."""

import json

import cv2
import numpy as np
import pytest
from helpers import scene, scenes, write_folder
from skimage import data
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from imkern import ImageClassifier, ImageInspector, ImageRegressor, ImkernWarning, InputError, evaluate
from imkern.evaluation.verdict import in_words
from imkern.features import ColourHistograms
from imkern.report import write_report

FAST = ImageClassifier("fast")
TILES = [
    photo[y : y + 120, x : x + 120]
    for photo in (data.astronaut(), data.coffee(), data.chelsea())
    for y in (20, 160)
    for x in (0, 150, 300)
]


def test_random_labels_on_augmented_copies_score_as_chance():
    pictures = [copy for tile in TILES for copy in (tile, tile[:, ::-1], np.rot90(tile), tile[12:, :108])]
    labels = np.repeat(np.random.default_rng(0).permutation(18) % 2, 4)
    summary = evaluate(FAST, pictures, labels).summary
    assert summary["interval"][0] < 0.5 and "Do not rely" in summary["verdict"]


def test_parts_in_one_fixture_are_estimated_both_ways(rng):
    def part():
        grain = cv2.GaussianBlur(rng.normal(0, 20, (120, 120)), (0, 0), 1)
        return np.uint8(np.clip(TILES[1] + grain[..., None], 0, 255))

    outcome = evaluate(ImageClassifier(kernels=["histogram"]), [part() for _ in range(10)], np.arange(10) % 2)
    assert len(set(outcome.groups)) == 10 > outcome.summary["if_repeats"]["n_groups"]
    assert "If they are repeated shots" in str(outcome)


def framed(picture, label):
    picture[:2] = picture[-2:] = 255 * (label == "red")
    return picture


def tinted(picture, label):
    return np.uint8(picture * np.array([1, 1, 0.6 if label == "red" else 1]))


@pytest.mark.parametrize(("change", "shortcuts"), [(framed, {"border"}), (tinted, {"background"}), (None, set())])
def test_a_telling_border_or_background_is_named(change, shortcuts):
    pictures, y = scenes(0, 12, ("red", "green"))
    summary = evaluate(FAST, list(map(change, pictures, y)) if change else pictures, y).summary
    assert shortcuts <= set(summary["shortcuts"]) and ("alone predicts the class" in summary["verdict"]) == bool(change)


def test_the_learning_curve_says_whether_to_label_more(rng):
    colours = rng.integers(256, size=(60, 3))
    pictures = [scene(rng, tuple(colour), 32, 10) for colour in np.repeat(colours, 2, axis=0)]
    model = ImageClassifier(kernels=["histogram"], find_groups=False)
    summary = evaluate(model, pictures, np.repeat(np.arange(60) % 2, 2)).summary
    sizes, accuracies = zip(*((point["n_labels"], point["accuracy"]) for point in summary["learning_curve"]))
    assert sizes == (24, 48, 96) and max(accuracies[:2]) < accuracies[2] == summary["accuracy"]
    assert "More labels would help: from 48 to 96 labels" in summary["verdict"]

    flat = [summary["learning_curve"][-1] | {"n_labels": n, "accuracy": 0.7} for n in (48, 96)]
    words = in_words(summary | {"learning_curve": flat, "recall": {0: 0.9, 1: 0.5}})["verdict"]
    assert "may not help much" in words and "best spent on 1 and 0," in words


def test_a_model_that_finds_a_rare_class_beats_guessing():
    pictures, y = scenes(0, 40, ("red", "blue"))
    verdict = evaluate(ImageClassifier(kernels=["histogram"]), pictures[:43], y[:43]).summary["verdict"]
    assert "not clearly different from the majority class" in verdict and "Do not rely" not in verdict


@pytest.fixture
def split(tmp_path):
    """Of the seven test pictures, one is a training picture mirrored, and one has a label that is new."""
    pictures, y = scenes(0, 4)
    new, truth = scenes(1, 2)
    truth = truth.astype(object)
    truth[0] = "pink"
    write_folder(tmp_path / "set" / "train", pictures, y)
    write_folder(tmp_path / "set" / "test", [*new, pictures[0]], [*truth, "red"])
    return tmp_path / "set"


@pytest.mark.parametrize("is_saved", [False, True])
def test_given_splits_and_saved_models(run, split, is_saved):
    assert "Trained on 12 pictures" in run("train", split, "--preset", "fast", "-o", "m").err
    ran = run(
        "evaluate", split, *(("--model", "m") if is_saved else ("--preset", "fast")), "--json", "--report", "r.html"
    )
    summary = json.loads(ran.out)
    assert summary["accuracy"] == 6 / 7 and summary["recall"] == {"blue": 1, "green": 1, "red": 1, "pink": 0}
    assert summary["copies"]["paths"] == [str(split / "test/red/006.png")] and "1 of 7 test pictures are" in ran.err
    assert summary["copies"]["without"]["accuracy"] == 5 / 6 and summary["verdict"].startswith("Expect about 83%")


def test_a_test_on_the_training_pictures_says_nothing(run, photos):
    run("train", photos, "--preset", "fast", "--landmarks", 6, "-o", "m")
    assert "says nothing about new pictures" in run("evaluate", photos, "--model", "m").out
    assert "does not go with --model" in run("evaluate", photos, "--model", "m", "--catch", "red=0.5", status=2).err


def test_changed_copies_of_training_pictures_are_named():
    model = ImageClassifier("fast").fit(TILES[:8], np.arange(8) % 2)
    with pytest.warns(ImkernWarning, match="2 of 6 test pictures are copies"):
        outcome = evaluate(model, [TILES[0][::-1], np.rot90(TILES[1]), *TILES[8:12]], [0, 1] * 3, refit=False)
    assert outcome.summary["copies"]["paths"] == ["picture 0", "picture 1"]
    with pytest.warns(ImkernWarning) as caught:
        inspector = ImageInspector("classic", size=112).fit(TILES[:3])
        evaluate(inspector, [TILES[0], *TILES[8:10]], ["good", "good", "crack"], refit=False)
    assert any("1 of 3 test pictures are copies" in str(warning.message) for warning in caught)


def test_a_test_folder_of_one_class_and_numbers_as_classes(run, tmp_path):
    pictures, y = scenes(0, 3, ("red", "blue"))
    ImageClassifier("fast").fit(pictures, (y == "red") * 7).save(tmp_path / "m")
    write_folder(tmp_path / "new", scenes(1, 3)[0][:3], "777")
    told = run("evaluate", "new", "--model", "m", "--report", "r.html").out
    assert "Expect about 100%" in told and "Nothing is known of 0" in told and "fit for most" not in told


def test_any_fitted_estimator_is_tested_as_it_is(rng, tmp_path):
    pipeline = make_pipeline(ColourHistograms(), SVC(C=100)).fit(*scenes(0, 4))
    assert evaluate(pipeline, *scenes(1, 2), refit=False).summary["accuracy"] == 1
    with pytest.raises(InputError, match="knows none of these labels"):
        evaluate(pipeline, scenes(1, 1)[0], [1, 2, 3], refit=False)
    radii = rng.integers(6, 26, 20)
    pictures = [scene(rng, "red", radius=radius) for radius in radii]
    regressor = ImageRegressor("fast").fit(pictures[:14], radii[:14])
    outcome = evaluate(regressor, pictures[14:], radii[14:], refit=False)
    assert outcome.summary["mean_absolute_error"] == pytest.approx(
        np.abs(regressor.predict(pictures[14:]) - radii[14:]).mean()
    )
    write_report(outcome, tmp_path / "r.html")
    assert "Expect to be off" in (tmp_path / "r.html").read_text()
