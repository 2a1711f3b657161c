"""Test pictures that the model has seen after all, as copies among its training pictures."""

from typing import Any

import numpy as np

from imkern.evaluation.results import Results
from imkern.pipeline.channels import FINGERPRINTS
from imkern.pipeline.repeats import find_repeats
from imkern.runtime import warn
from imkern.structures.channels import Channels, concatenate


def copies_among(test: Channels, training: Channels) -> np.ndarray:
    """Whether each test picture is a copy or a repeated shot of a training picture, whatever their labels."""
    both = concatenate(Channels({FINGERPRINTS: side.named[FINGERPRINTS]}) for side in (training, test))
    groups = find_repeats(both, np.zeros(len(both), int)).groups
    return groups[len(training) :] < len(training)  # a group is named by its first member


def warn_of_copies(names: list[str], n_tested: int) -> None:
    counted = f"{len(names)} of {n_tested} test pictures are copies or repeated shots of training pictures"
    warn(f"{counted}, such as {names[0]}")


def about_copies(results: Results, is_copy: np.ndarray) -> dict[str, Any]:
    """For the summary: their paths, and the figures without them. ``is_copy`` is per picture of the sample."""
    if not is_copy.any():
        return {}
    names = [results.sample.names[i] for i in np.flatnonzero(is_copy)]
    n_tested = len(set(results.trials.pictures))
    warn_of_copies(names, n_tested)
    is_new = ~is_copy[results.trials.pictures]
    without = results.own_figures(is_new) if is_new.any() else None
    return {"copies": {"paths": names, "of": n_tested, "without": without}}
