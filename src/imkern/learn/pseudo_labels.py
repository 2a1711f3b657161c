"""Learning from unlabelled items too, without taking a guess for a label."""

import numpy as np

from imkern.learn.density import UNLABELLED, LowDensitySeparation
from imkern.learn.ridge import RidgeSolution, solve_ridge
from imkern.learn.targets import Targets


def solve_with_unlabelled(
    coordinates: np.ndarray, targets: Targets, penalty: float, n_reference: int, is_novel: np.ndarray
) -> RidgeSolution:
    """As ``solve_ridge``, with pseudo-labels for the unlabelled items. The reference items come first.

    An item that ``is_novel``, being unlike all labelled ones, may be of no known class, and gets no pseudo-label.
    """
    labelled = targets.labelled
    supervised = solve_ridge(coordinates[labelled], targets.take(labelled), penalty)
    used = labelled | ~is_novel
    if np.array_equal(used, labelled):
        return supervised

    one_hot = np.eye(targets.values.shape[1])[_guess_classes(coordinates, targets, n_reference)]
    guessed = targets._replace(values=one_hot).take(used)
    # A fit repeats whatever target an item has, so a guess would come back as a certainty.
    # Its target is therefore what the other items say of it.
    vouched = solve_ridge(coordinates[used], guessed, penalty).left_out.clip(1e-6, 1)
    softened = guessed._replace(values=np.where(guessed.labelled[:, None], guessed.values, vouched))
    solution = solve_ridge(coordinates[used], softened, penalty)
    # The guesses were made from all labels, so with them no label is ever truly left out.
    return solution._replace(inverse_temperature=supervised.inverse_temperature)


def _guess_classes(coordinates: np.ndarray, targets: Targets, n_reference: int) -> np.ndarray:
    """A class index for every item: the given one, or else that from low density separation."""
    given = np.where(targets.labelled, targets.codes, UNLABELLED)
    reference, others = coordinates[:n_reference], coordinates[n_reference:]
    separation = LowDensitySeparation().fit(reference @ reference.T, given[:n_reference])
    guesses = np.concatenate([separation.transduction_, separation.predict(others @ reference.T)])
    return np.where(targets.labelled, given, guesses)
