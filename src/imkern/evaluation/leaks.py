"""Test pictures that the model has seen after all, as copies among its training pictures."""

from typing import Any

import numpy as np

from imkern.collection.related import find_related
from imkern.evaluation.results import Results
from imkern.features.fingerprints import digests_of
from imkern.runtime import warn
from imkern.structures.channels import Channels, concatenate


def copies_among(test: Channels, training: Channels, most_shots: int | None = None) -> np.ndarray:
    """Whether each test picture is a copy or a repeated shot of a training picture, by their fingerprints."""
    groups = find_related(concatenate([training, test]), most_shots=most_shots).groups
    return groups[len(training) :] < len(training)  # a group is named by its first member


def warn_of_copies(names: list[str], n_tested: int) -> None:
    counted = f"{len(names)} of {n_tested} test pictures are copies or repeated shots of training pictures"
    warn(f"{counted}, such as {names[0]}")


def warn_of_missing_pictures(trained: Any) -> None:
    """A stored model knows a training picture that is not on this machine only by a digest."""
    if trained.files and trained.files.digests:
        at_hand = digests_of(map(trained.thumbnail, range(len(trained.names)))).tolist()
        if n_missing := sum(own != wanted for own, wanted in zip(at_hand, trained.files.digests)):
            warn(
                f"{n_missing} of the model's training pictures are not on this machine, so only exact copies of them "
                "can be found among the test pictures; changed copies and repeated shots would flatter the result"
            )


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
