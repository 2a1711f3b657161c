import numpy as np
import pytest
from helpers import scene, scenes

from imkern import ImageClassifier, ImageRegressor, ImkernWarning, InputError, evaluate
from imkern.evaluation import splits
from imkern.evaluation.metrics import Trials

FAST = ImageClassifier("fast")


@pytest.fixture(scope="module")
def repeated_shots():
    """Twenty things with meaningless labels, each shot at three exposures."""
    rng = np.random.default_rng(0)
    things = [scene(rng, tuple(rng.integers(255, size=3))) for _ in range(20)]
    groups = np.repeat(np.arange(20), 3)
    return [np.uint8(thing * gain) for thing in things for gain in (1, 0.97, 0.94)], groups % 2, groups


def test_a_clear_task():
    summary = evaluate(FAST, *scenes(0, 8)).summary
    assert summary["accuracy"] == summary["balanced_accuracy"] == 1 and 0.8 < summary["interval"][0] < 0.9
    assert list(summary["baselines"]) == ["majority_class", "colour_histogram"]
    assert summary["baselines"]["majority_class"]["gain_interval"][0] > 0.3
    assert summary["recall"] == {"blue": 1, "green": 1, "red": 1} and "better than the majority" in summary["verdict"]


def test_repeated_shots_do_not_flatter(repeated_shots):
    pictures, y, groups = repeated_shots
    leaky = evaluate(ImageClassifier("fast", find_groups=False), pictures, y)
    given, found = evaluate(FAST, pictures, y, groups), evaluate(FAST, pictures, y)
    assert leaky.summary["accuracy"] > 0.9 and max(given.summary["accuracy"], found.summary["accuracy"]) < 0.7
    assert len(set(zip(found.groups, groups))) == 20 and "Do not rely" in str(given)


def test_grouping_never_swallows_a_class(rng):
    pictures = [np.uint8(thing * gain) for thing in scenes(0, 1)[0] for gain in np.linspace(0.8, 1, 6)]
    groups = FAST.fit(pictures, np.repeat([0, 1, 2], 6)).groups_.reshape(3, 6)
    assert all(1 < len(set(row)) < 6 for row in groups)


@pytest.mark.parametrize("seed", range(10))
def test_splits_keep_groups_apart_and_train_on_every_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(14, size=50)
    codes = np.unique(np.where(groups == 0, 3, groups % 3), return_inverse=True)[1]
    for train, test in [*splits.folds(codes, groups, rng), splits.few_shots(codes, groups, 4, rng)]:
        assert len(test) and not set(groups[train]) & set(groups[test]) and set(codes[train]) == set(codes)


def test_intervals_cover_the_truth_when_pictures_come_in_groups(rng):
    groups = np.repeat(np.arange(30), 4)
    trials = Trials(groups, np.arange(120), groups, 0 * groups)
    intervals = [trials.share_interval((rng.random(30) < 0.7)[groups] * 1.0) for _ in range(200)]
    assert np.mean([low <= 0.7 <= high for low, high in intervals]) > 0.88


def test_wrong_and_double_labels_are_named():
    pictures, y = scenes(0, 8)
    y[0] = "blue"
    assert [s["path"] for s in evaluate(FAST, pictures, y).summary["suspect_labels"]] == ["picture 0"]
    with pytest.warns(ImkernWarning, match="two labels: picture 1 is red, but picture 24 is green"):
        FAST.fit([*pictures, pictures[1]], [*y, "green"])


def test_regression(rng):
    radii = rng.integers(6, 26, 25)
    summary = evaluate(ImageRegressor("fast"), [scene(rng, "red", radius=r) for r in radii], radii).summary
    assert summary["mean_absolute_error"] < 0.6 * summary["baselines"]["mean"]["mean_absolute_error"]


def test_one_picture_per_class_cannot_be_tested():
    with pytest.raises(InputError, match="nothing can be tested"):
        evaluate(FAST, *scenes(0, 1))
