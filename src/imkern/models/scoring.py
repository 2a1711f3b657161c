"""From held-out predictions to figures with intervals, and a verdict in plain words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

Z = 1.96  # for 95%
N_RESAMPLES = 2000


@dataclass(frozen=True)
class Trials:
    """One entry per held-out prediction. A picture comes again in each repeat that tests it."""

    truth: np.ndarray  # class numbers, or the targets
    pictures: np.ndarray
    groups: np.ndarray
    repeats: np.ndarray

    def resampled_means(self, values: np.ndarray) -> np.ndarray:
        """The mean, over resamples of whole groups and of repeats. Always the same resamples, so that they pair."""
        rng, cells = np.random.default_rng(0), (np.unique(self.groups, return_inverse=True)[1], self.repeats)
        sums, counts = (sparse.coo_array((v, cells)).toarray() for v in (values, np.ones(len(values))))
        by_group, by_repeat = (rng.multinomial(n, np.ones(n) / n, N_RESAMPLES) for n in sums.shape)
        totals = [((by_group @ table) * by_repeat).sum(1) for table in (sums, counts)]
        return totals[0][totals[1] > 0] / totals[1][totals[1] > 0]

    def interval(self, values: np.ndarray) -> tuple[float, float]:
        low, high = np.quantile(self.resampled_means(values), (0.025, 0.975))
        return float(low), float(high)

    def share_interval(self, hits: np.ndarray) -> tuple[float, float]:
        """Wilson's, at the sample size that the resampling implies. Unlike a bootstrap it doubts a perfect score."""
        p, variance = hits.mean(), self.resampled_means(hits).var()
        n = min(p * (1 - p) / variance, len(set(self.pictures))) if variance > 1e-12 else len(set(self.groups))
        centre, half = p + Z**2 / (2 * n), Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
        return float(np.clip((centre - half) / (1 + Z**2 / n), 0, p)), float(
            np.clip((centre + half) / (1 + Z**2 / n), p, 1)
        )


def recalls(truth: np.ndarray, predicted: np.ndarray) -> dict[int, float]:
    return {int(kind): float(np.mean(predicted[truth == kind] == kind)) for kind in np.unique(truth)}


def figures(trials: Trials, predicted: np.ndarray, baselines: dict[str, np.ndarray], classify: bool) -> dict[str, Any]:
    """The model's figures, and each baseline's with the model's ``gain`` over it."""

    def merit(values: np.ndarray) -> np.ndarray:
        return (values == trials.truth).astype(float) if classify else -np.abs(values - trials.truth)

    def own(values: np.ndarray) -> dict[str, Any]:
        if classify:
            balanced = float(np.mean([*recalls(trials.truth, values).values()]))
            interval = trials.share_interval(merit(values))
            return {"accuracy": float(merit(values).mean()), "balanced_accuracy": balanced, "interval": interval}
        errors, r2 = -merit(values), float(np.nan_to_num(r2_score(trials.truth, values)))
        return {"mean_absolute_error": float(errors.mean()), "r2": r2, "interval": trials.interval(errors)}

    def against(values: np.ndarray) -> dict[str, Any]:
        gain = merit(predicted) - merit(values)
        return own(values) | {"gain": float(gain.mean()), "gain_interval": trials.interval(gain)}

    return own(predicted) | {"baselines": {name: against(values) for name, values in baselines.items()}}


def verdict(found: dict[str, Any]) -> str:
    low, high = found["interval"]
    if "accuracy" in found:
        sentences = [
            f"Expect about {found['accuracy']:.0%} of new pictures to be right (between {low:.0%} and {high:.0%})."
        ]
    else:
        sentences = [
            f"Expect to be off by about {found['mean_absolute_error']:.3g} (between {low:.3g} and {high:.3g})."
        ]
    sides: dict[str, list[str]] = {"better than": [], "not clearly different from": [], "worse than": []}
    for name, baseline in found["baselines"].items():
        least, most = baseline["gain_interval"]
        side = "better than" if least > 0 else "worse than" if most < 0 else "not clearly different from"
        sides[side].append(f"the {name.replace('_', ' ')}")
    sentences.append(f"That is {'; '.join(f'{side} {_listed(names)}' for side, names in sides.items() if names)}.")
    if next(iter(found["baselines"].values()))["gain_interval"][0] <= 0:
        sentences.append("Do not rely on this model: it has not shown that it beats guessing.")
    elif weak := [str(label) for label, recall in found.get("recall", {}).items() if recall < 0.5]:
        named = _listed(weak) if len(weak) < 6 else f"{len(weak)} classes"
        sentences.append(f"It misses most pictures of {named}: check its predictions, and label more of those.")
    elif "accuracy" in found:
        advice = "It is fit for most uses." if low >= 0.9 else "More labels would add accuracy and certainty."
        sentences.append(f"{advice} Check the predictions that are marked needs_review.")
    return " ".join(sentences)


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
