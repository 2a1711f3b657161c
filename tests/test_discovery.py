import numpy as np
import pytest
from helpers import scene, scenes
from scipy.spatial.distance import cdist
from skimage import data

import imkern
from imkern.learn.clustering import cluster_points
from imkern.mercer.diagnosis import centred
from imkern.pipeline import landmarks
from imkern.pipeline.presets import make_kernel
from imkern.pipeline.similarities import Similarities
from imkern.structures.channels import Channels

PICTURES, LABELS = scenes(0, 10)


@pytest.fixture(params=["exact", "landmarks"])
def any_scale(request, monkeypatch):
    if request.param == "landmarks":
        monkeypatch.setattr(landmarks, "EXACT_LIMIT", 20)
        monkeypatch.setattr(landmarks, "N_LANDMARKS", 18)


pytestmark = pytest.mark.filterwarnings("ignore:.*serve as landmarks")


@pytest.mark.parametrize("k", [3, None])
def test_clusters(any_scale, k):
    found = imkern.cluster([*PICTURES, "absent.png"], k, preset="fast")
    assert len(set(zip(found.labels, LABELS))) == 3 and set(found.labels) == {-1, 0, 1, 2}
    assert list(found.errors) == ["absent.png"]


def test_the_map_puts_like_pictures_together(any_scale):
    points = imkern.lay_out(PICTURES, preset="fast").points
    assert np.array_equal(LABELS[cdist(points, points).argsort()[:, 1]], LABELS)


def test_the_principal_components_give_back_the_centred_kernel():
    similarities = Similarities(make_kernel("fast"), PICTURES)
    points = similarities.principal_components().points
    assert np.allclose(points @ points.T, centred(similarities.gram), atol=1e-3)
    # With a negative eigenvalue of 0.1, only the axes under 0.01 count as its noise.
    axes = np.linalg.qr(np.column_stack([np.ones(30), points[:, :4]]))[0][:, 1:]
    similarities.gram = axes * [1, 0.02, 0.005, -0.1] @ axes.T
    del similarities._principal_axes
    assert np.count_nonzero(similarities._principal_axes.any(0)) == 2


def test_the_most_clusters_are_tried_too():
    points = np.repeat(np.eye(3) - 1 / 3, 2, axis=0)
    assert len(set(cluster_points(points, None))) == 3


@pytest.mark.slow
def test_outliers_and_their_unmatched_parts(any_scale, rng):
    odd = scene(rng, "yellow")
    assert imkern.outliers([*PICTURES, odd], preset="fast").scores.argmax() == 30
    found = imkern.outliers([scene(rng, "red"), odd], PICTURES, preset="classic")
    assert found.scores[1] > found.scores[0]
    assert np.ptp(odd.reshape(-1, 3)[found.unmatched(1).argmax()]) > 100


def test_a_small_defect_counts_against_normal_pictures(rng):
    photo = data.coffee()
    corners = rng.integers(100, size=(3, 10, 2))
    normal, good, spoiled = ([photo[y : y + 256, x : x + 256].copy() for y, x in side] for side in corners)
    for picture in spoiled:
        picture[20:40, 20:40] = 70, 110, 90

    scores = imkern.outliers([*good, *spoiled], normal, preset="classic").scores
    assert np.mean(scores[10:, None] > scores[:10]) > 0.95


def test_outliers_name_the_unreadable():
    found = imkern.outliers(["absent.png"], [*PICTURES[:3], "gone.png"], preset="fast")
    assert np.isnan(found.scores).all() and set(found.errors) == {"absent.png", "gone.png"}


@pytest.mark.parametrize("count", [1, 2])
def test_tiny_collections(count):
    assert len(imkern.cluster(PICTURES[:count], preset="fast").labels) == count
    assert np.isfinite(imkern.lay_out(PICTURES[:count], preset="fast").points).all()
    (hits,) = imkern.ImageIndex("fast").fit(PICTURES[:count]).search(PICTURES[:1])
    assert len(hits.paths) == count and hits.scores[0] == 1


def test_a_slice_of_described_pictures_copies_no_vectors(rng):
    vectors = rng.random((5, 3))
    rest = Channels({"inner": Channels({"colours": vectors})})[2:].at("inner/colours")
    assert np.array_equal(rest, vectors[2:]) and np.shares_memory(rest, vectors)
