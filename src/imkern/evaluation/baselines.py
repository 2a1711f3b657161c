"""The simple rivals that are tested on the same splits as the model."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from imkern.backbones import DEFAULT_BACKBONE, WeightsUnavailable, locate
from imkern.evaluation.survey import Sample
from imkern.evaluation.trial import fit_and_test
from imkern.models import ImageClassifier, ImageRegressor
from imkern.pipeline.channels import CLASS_TOKENS, MEAN_PATCHES, TOKENS
from imkern.pipeline.extraction import Extraction
from imkern.pipeline.presets import make_kernel

PROBE_PENALTIES = (0.01, 0.1, 1.0)  # for embeddings of unit length; leave-one-out chooses among them


def probe_extraction(own: Extraction) -> Extraction | None:
    """What yields the probe's embeddings: the model's own backbone, or else the default one if it is at hand."""
    if TOKENS not in own.extractors:
        try:
            locate(DEFAULT_BACKBONE, None, download=False)
        except WeightsUnavailable:
            return None
        own = make_kernel("deep").extraction
    return Extraction({TOKENS: own.extractors[TOKENS]})


def predict_baselines(
    train: Sample, test: Sample, classes: list[Any], *, probe: Extraction | None, n_landmarks: int | None
) -> dict[str, np.ndarray]:
    """Each rival's class indices, or numbers, for the test pictures."""

    def decided(scores: np.ndarray) -> np.ndarray:
        return scores.argmax(1) if classes else scores[:, 0]

    guess = np.tile(train.values.mean(0), (len(test.pictures), 1))
    histogram = (ImageClassifier if classes else ImageRegressor)("fast", kernels=["histogram"], n_landmarks=n_landmarks)
    predictions = {
        "majority_class" if classes else "mean": decided(guess),
        "colour_histogram": fit_and_test(histogram, train.without_columns(), test, classes).predicted,
    }
    if probe:
        predictions["linear_probe"] = decided(_probe_scores(probe.fitted(train.pictures), train, test))
    return predictions


def _probe_scores(extraction: Extraction, train: Sample, test: Sample) -> np.ndarray:
    """A ridge on [class token, mean patch token], centred and of unit length."""

    def embeddings(sample: Sample) -> np.ndarray:
        channels = extraction.describe(sample.pictures).channels
        return np.hstack([CLASS_TOKENS.of(channels), MEAN_PATCHES.of(channels)], dtype=np.float64)

    ridge = RidgeCV(PROBE_PENALTIES) if len(train.pictures) > 2 else Ridge(PROBE_PENALTIES[1])
    probe = make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge).fit(embeddings(train), train.values)
    return probe.predict(embeddings(test)).reshape(len(test.pictures), -1)
