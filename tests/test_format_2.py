"""Files of format 2 keep giving the same answers. This module wrote them, as a script; do not write them again."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from helpers import scenes

import imkern
from imkern.models.search import ranking

FOLDER = Path(__file__).parent / "format_2"
NAMES = ("model", "chosen", "index")
NEW = scenes(1, 1)[0]


def answers(name):
    loaded = imkern.load(FOLDER / f"{name}.imkern")
    if name != "index":
        return loaded.decision_function(NEW).tolist()
    # The stored sketches must choose the five pictures of the query's class.
    with patch.multiple(ranking, SHORTLIST=5, SHORTLIST_PER_HIT=1, SHORTLIST_GAIN=1):
        return [hits.scores for hits in loaded.search(NEW, 3)]


@pytest.mark.parametrize("name", NAMES)
def test_stored_files_answer_the_same(name):
    assert np.allclose(answers(name), json.loads((FOLDER / "answers.json").read_text())[name], atol=2e-3)


if __name__ == "__main__":
    FOLDER.mkdir()
    imkern.ImageClassifier(kernels=["walk-bank", "matching"]).fit(*scenes(0, 2)).save(FOLDER / "chosen.imkern")
    imkern.ImageClassifier("fast").fit(*scenes(0, 2)).save(FOLDER / "model.imkern")
    imkern.ImageIndex("fast").fit(scenes(0, 5)[0]).save(FOLDER / "index.imkern")
    (FOLDER / "answers.json").write_text(json.dumps({name: answers(name) for name in NAMES}))
