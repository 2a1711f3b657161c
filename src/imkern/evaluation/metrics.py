"""From held-out predictions to figures with intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

Z, QUANTILES = 1.96, (0.025, 0.975)  # for 95%
N_RESAMPLES = 2000  # leaves 50 beyond each end of an interval


@dataclass(frozen=True)
class Trials:
    """One entry per held-out prediction. A picture comes again in each repeat that tests it."""

    truth: np.ndarray  # class indices, or numbers
    pictures: np.ndarray
    groups: np.ndarray
    repeats: np.ndarray

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.truth[index], self.pictures[index], self.groups[index], self.repeats[index])

    def resampled_means(self, values: np.ndarray) -> np.ndarray:
        """The mean, over resamples of whole groups and of repeats. Always the same resamples, so that they pair."""
        rng = np.random.default_rng(0)
        cells = tuple(np.unique(units, return_inverse=True)[1] for units in (self.groups, self.repeats))
        sums = sparse.coo_array((values, cells)).toarray()  # (groups, repeats)
        counts = sparse.coo_array((np.ones(len(values)), cells)).toarray()
        group_draws, repeat_draws = (rng.multinomial(n, np.ones(n) / n, N_RESAMPLES) for n in sums.shape)
        drawn_sums, drawn_counts = (((group_draws @ table) * repeat_draws).sum(1) for table in (sums, counts))
        return drawn_sums[drawn_counts > 0] / drawn_counts[drawn_counts > 0]

    def interval(self, values: np.ndarray) -> tuple[float, float]:
        low, high = np.quantile(self.resampled_means(values), QUANTILES)
        return float(low), float(high)

    def share_interval(self, hits: np.ndarray) -> tuple[float, float]:
        """Wilson's, at the sample size that the resampling implies. Unlike a bootstrap it doubts a perfect score."""
        share = float(hits.mean())
        variance = self.resampled_means(hits).var()
        if variance > 1e-12:
            return wilson_interval(share, min(share * (1 - share) / variance, len(set(self.pictures))))
        return wilson_interval(share, len(set(self.groups)))


def wilson_interval(share: float, n: float) -> tuple[float, float]:
    shrinkage = 1 + Z**2 / n
    centre = (share + Z**2 / (2 * n)) / shrinkage
    half_width = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / shrinkage
    return float(np.clip(centre - half_width, 0, share)), float(np.clip(centre + half_width, share, 1))


def recalls(truth: np.ndarray, predicted: np.ndarray) -> dict[int, float]:
    return {int(code): float(np.mean(predicted[truth == code] == code)) for code in np.unique(truth)}


def figures(trials: Trials, predicted: np.ndarray, baselines: dict[str, np.ndarray], classify: bool) -> dict[str, Any]:
    """The model's figures, and each baseline's with the model's ``gain`` over it."""
    compared = {name: beside(trials, predicted, other, classify) for name, other in baselines.items()}
    return own_figures(trials, predicted, classify) | {"baselines": compared}


def own_figures(trials: Trials, predicted: np.ndarray, classify: bool) -> dict[str, Any]:
    return _class_figures(trials, predicted) if classify else _number_figures(trials, predicted)


def beside(trials: Trials, predicted: np.ndarray, other: np.ndarray, classify: bool) -> dict[str, Any]:
    """The figures of the ``other`` predictions, with the model's ``gain`` over them."""

    def merits(predictions: np.ndarray) -> np.ndarray:
        return (predictions == trials.truth).astype(float) if classify else -np.abs(predictions - trials.truth)

    gains = merits(predicted) - merits(other)
    return own_figures(trials, other, classify) | {"gain": float(gains.mean()), "gain_interval": trials.interval(gains)}


def _class_figures(trials: Trials, predicted: np.ndarray) -> dict[str, Any]:
    hits = (predicted == trials.truth).astype(float)
    return {
        "accuracy": float(hits.mean()),
        "balanced_accuracy": float(np.mean(list(recalls(trials.truth, predicted).values()))),
        "interval": trials.share_interval(hits),
    }


def _number_figures(trials: Trials, predicted: np.ndarray) -> dict[str, Any]:
    errors = np.abs(predicted - trials.truth)
    return {
        "mean_absolute_error": float(errors.mean()),
        "r2": float(np.nan_to_num(r2_score(trials.truth, predicted))) if len(errors) > 1 else 0.0,
        "interval": trials.interval(errors),
    }
