"""Moving a classifier's decisions, by what its left-out scores show: for rare classes, a recall, or an error rate."""

from collections.abc import Mapping

import numpy as np

from imkern.learn.targets import Targets
from imkern.learn.thresholds import threshold_for

# Set by hand; `benchmarks/trust.py rare_class` shows what they give.
RARE_FROM, RARE_FULLY = 2, 10  # times as small as the largest class; in between, it gets a part of its lift
OWN_SCORE = 0.3  # what a rare class's items are taken to score when left out, with the weight of one item
MOST_FALSE_ALARMS = 0.05  # that a lift may cause among the other classes


def lifts_for_rare_classes(scores: np.ndarray, targets: Targets) -> np.ndarray:
    """``(classes,)`` to add to the scores.

    A least-squares fit gives a rare class's new items far less than 1, even if they stand well apart. So each border is
    moved to halfway between the class's left-out scores and the others'.
    """
    members = (targets.values * targets.labelled[:, None]).T > 0
    sizes = np.maximum(members.sum(1), 1)
    rarity = np.log(sizes.max() / sizes / RARE_FROM) / np.log(RARE_FULLY / RARE_FROM)
    shares = np.clip(rarity, 0, 1)
    evidence, lifts = targets.evidence(), np.zeros(len(members))
    for code in np.flatnonzero(shares).tolist():
        margins = margins_of(scores, code)
        others = margins[targets.labelled & ~members[code]]
        own_evidence = evidence * members[code]
        typical = (own_evidence @ margins + np.median(others) + 2 * OWN_SCORE) / (own_evidence.sum() + 1)
        border = max((typical + np.median(others)) / 2, np.quantile(others, 1 - MOST_FALSE_ALARMS))
        lifts[code] = shares[code] * max(-border, 0)
    return lifts


def margins_of(scores: np.ndarray, code: int) -> np.ndarray:
    """By how much one class leads the best other."""
    return scores[:, code] - np.delete(scores, code, axis=1).max(1)


def lifts_for_recalls(scores: np.ndarray, codes: np.ndarray, recalls: Mapping[int, float]) -> np.ndarray:
    """The least ``(classes,)`` to add to the scores, so that new items of these classes are caught so often."""
    lifts = np.zeros(scores.shape[1])
    for _ in range(len(recalls) ** 2):  # lifting one class takes items from another
        for code, recall in recalls.items():
            shortfalls = -margins_of(scores + lifts, code)[codes == code]
            lifts[code] += max(threshold_for(shortfalls, 1 - recall) + 1e-9, 0)
    return lifts


def least_confidence(confidences: np.ndarray, is_wrong: np.ndarray, most_error: float) -> float | None:
    """The lowest confidence above which new predictions err at most so often on average. None if there is none.

    One more mistake is counted than was seen, as in conformal risk control (Angelopoulos et al. 2024).
    """
    order = np.argsort(-confidences, kind="stable")
    errors = (np.cumsum(is_wrong[order]) + 1) / (np.arange(len(order)) + 2)
    within = np.flatnonzero(errors <= most_error)
    return float(confidences[order[within[-1]]]) if len(within) else None
