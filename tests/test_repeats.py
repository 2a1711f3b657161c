import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from skimage import data

from imkern.pipeline.extraction import Extraction
from imkern.pipeline.presets import extractors_for
from imkern.pipeline.repeats import find_repeats

PHOTOS = data.astronaut(), data.coffee(), data.chelsea()
SOURCES = [Image.fromarray(photo[y : y + 140, x : x + 140]) for photo in PHOTOS for y in (20, 160) for x in (140, 290)]


def recompressed(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


def repeats(pictures, codes=None):
    channels = Extraction(extractors_for([])).describe(pictures).channels
    return find_repeats(channels, np.zeros(len(pictures), int) if codes is None else np.array(codes))


CHANGES = {
    "flip": ImageOps.flip,
    "turn": lambda picture: picture.rotate(137, Image.Resampling.BICUBIC),
    "turn on a larger canvas": lambda picture: ImageOps.mirror(picture).rotate(25, Image.Resampling.BICUBIC, True),
    "crop": lambda picture: picture.crop((28, 0, 140, 112)),
    "rescale": lambda picture: picture.resize((90, 90)),
    "recompress": recompressed,
    "darken": lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_copies_are_found(change):
    groups = repeats([*SOURCES, *map(CHANGES[change], SOURCES)]).groups
    assert groups[:12].tolist() == list(range(12)) and np.sum(groups[12:] == groups[:12]) >= 11


def test_copies_may_fill_a_class_but_stay_within_it():
    one, other = SOURCES[:2]
    pictures = [one, one, ImageOps.flip(one), ImageOps.mirror(one), one, other]
    assert repeats(pictures, [0, 0, 0, 0, 1, 1]).groups.tolist() == [0, 0, 0, 0, 4, 5]


def test_other_parts_in_one_fixture_are_only_cautiously_grouped(rng):
    def part():
        grain = cv2.GaussianBlur(rng.normal(0, 20, (140, 140)), (0, 0), 1)
        return np.clip(np.asarray(SOURCES[0]) + grain[..., None], 0, 255).astype(np.uint8)

    parts = [part() for _ in range(10)]
    groups, cautious = repeats([*parts, np.uint8(0.8 * parts[3])])
    assert groups.tolist() == [*range(10), 3] and len(set(cautious)) < 6


def test_blank_and_tiny_pictures():
    pictures = [np.zeros((1, 1)), np.ones((1, 300)), np.zeros((1, 1)), np.full((9, 9), 0.5)]
    assert repeats(pictures).groups.tolist() == [0, 1, 0, 3]
