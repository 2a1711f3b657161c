"""Thresholds that keep a rate on new items, from the scores of left-out ones (Vovk, Gammerman and Shafer 2005)."""

import math

import numpy as np


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """A new item like these scores higher with probability ``rate``, or 1 / (n + 1) if that is more.

    A new score is as likely to fall into each of the n + 1 gaps, and within a gap this interpolates.
    """
    return float(np.quantile(scores, 1 - rate, method="weibull"))


def items_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - 1e-9)
