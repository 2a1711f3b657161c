import json
import zipfile

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from imkern import ImageClassifier, ImageIndex, InputError, evaluate, load
from imkern.backbones import torch_engine
from imkern.features import DeepRegions
from imkern.kernels import Matching, TreeWalk, check_kernel

pytestmark = pytest.mark.deep


def crops(seed, per_class):
    """Of real photos: the backbone is trained to ignore colour, by which alone the other tests' scenes differ."""
    rng, labels = np.random.default_rng(seed), np.repeat(["astronaut", "chelsea", "coffee"], per_class)
    corners = rng.integers(100, size=(len(labels), 2))
    return [getattr(data, name)()[y : y + 200, x + 100 : x + 300] for name, (y, x) in zip(labels, corners)], labels


(PICTURES, LABELS), (NEW, TRUTH) = crops(0, 3), crops(1, 2)


def test_regions_are_connected_and_serve_every_kernel():
    G = DeepRegions(n_regions=8).transform(PICTURES[:4])
    assert G.sets()[0].shape == (8, 384) and all(ndimage.label(G.region_map(0) == r)[1] == 1 for r in range(8))
    check_kernel(TreeWalk(vertex_kernel="gaussian", mu=1e-3), G)
    check_kernel(Matching(sigma=30.0), G.sets())


@pytest.mark.parametrize("preset", ["auto", "deep-only"])
def test_the_presets(tmp_path, preset):
    model = ImageClassifier(preset).fit(PICTURES, LABELS)
    model.save(tmp_path / "m")
    assert model.preset_.startswith("deep") and load(tmp_path / "m").score(NEW, TRUTH) == 1
    state = json.loads(zipfile.ZipFile(tmp_path / "m").read("imkern.json"))["state"]["dict"]
    recorded = state["reader"]["fields"]["extractors"]["dict"]["tokens"]["fields"]
    assert recorded["backbone"] == "facebook/dinov2-small" and len(recorded["revision"]) == 40
    why = model.explain(NEW[0])
    assert why.heat.sum() + why.whole_picture + why.bias == pytest.approx(why.value, abs=1e-3)


def test_one_picture_per_class_odd_pictures_and_search():
    model = ImageClassifier("deep").fit(PICTURES[::3], LABELS[::3])
    assert model.score(NEW, TRUTH) == 1 and np.isfinite(model.predict_proba([np.zeros((1, 1), np.uint8)])).all()
    hits = next(ImageIndex("deep").fit(PICTURES).search(NEW[-1:], 3))
    assert sorted(hits.paths) == ["picture 6", "picture 7", "picture 8"]


def test_evaluate_shows_the_probe_with_any_preset():
    assert evaluate(ImageClassifier("fast"), PICTURES, LABELS).summary["baselines"]["linear_probe"]["accuracy"] > 0.6


def test_a_local_convolutional_backbone(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    def write():
        ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained(
            tmp_path / "net"
        )
        torch_engine._locate.cache_clear()

    write()
    (tmp_path / "net" / "preprocessor_config.json").write_text('{"size": 64}')
    model = ImageClassifier(backbone=tmp_path / "net").fit(PICTURES, LABELS)
    model.save(tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").predict_proba(NEW), model.predict_proba(NEW))
    write()
    with pytest.raises(InputError, match="has changed since this model was trained"):
        load(tmp_path / "m").predict(NEW)


def test_missing_weights_say_what_to_download(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"no network.*hf download some/model"):
        ImageClassifier(backbone="some/model").fit(PICTURES, LABELS)
