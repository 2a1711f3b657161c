"""The simple rivals that are tested on the same splits as the model."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from imkern.backbones import DEFAULT_BACKBONE, WeightsUnavailable, locate
from imkern.evaluation.shared_pairs import Trials
from imkern.evaluation.splits import Split
from imkern.evaluation.survey import Sample
from imkern.models import ImageClassifier, ImageRegressor
from imkern.pipeline.channels import CLASS_TOKENS, MEAN_PATCHES, TOKENS
from imkern.pipeline.extraction import Extraction
from imkern.pipeline.presets import make_kernel
from imkern.structures.channels import Channels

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


class Baselines:
    def __init__(
        self, sample: Sample, classes: list[Any], splits: list[Split], probe: Extraction | None, n_landmarks: int | None
    ) -> None:
        self._sample, self._classes, self._probe = sample, classes, probe
        cls = ImageClassifier if classes else ImageRegressor
        histogram = cls("fast", kernels=["histogram"], n_landmarks=n_landmarks)
        self._histogram = Trials(histogram, sample.without_columns(), classes, splits)
        self._embeddings: dict[str, np.ndarray] = {}  # of all pictures, by how they were read

    def predict(self, split: Split) -> dict[str, np.ndarray]:
        """Each rival's class indices, or numbers, for the test pictures."""

        def decided(scores: np.ndarray) -> np.ndarray:
            return scores.argmax(1) if self._classes else scores[:, 0]

        guess = np.tile(self._sample.values[split.train].mean(0), (len(split.test), 1))
        predictions = {
            "majority_class" if self._classes else "mean": decided(guess),
            "colour_histogram": self._histogram.run(*split).predicted,
        }
        if self._probe:
            extraction = self._probe.fitted([self._sample.pictures[i] for i in split.train])
            predictions["linear_probe"] = decided(self._probe_scores(extraction, *split))
        return predictions

    def _probe_scores(self, extraction: Extraction, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """A ridge on [class token, mean patch token], centred and of unit length."""
        if (reading := repr(extraction.reading)) not in self._embeddings:
            batches = extraction.batches(self._sample.pictures, then=_embeddings)
            self._embeddings[reading] = np.vstack([batch.channels for batch in batches])
        X = self._embeddings[reading]
        ridge = RidgeCV(PROBE_PENALTIES) if len(train) > 2 else Ridge(PROBE_PENALTIES[1])
        probe = make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge)
        return probe.fit(X[train], self._sample.values[train]).predict(X[test]).reshape(len(test), -1)


def _embeddings(channels: Channels) -> np.ndarray:
    return np.hstack([CLASS_TOKENS.of(channels), MEAN_PATCHES.of(channels)], dtype=np.float64)
