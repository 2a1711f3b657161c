"""Training and test parts that keep each group on one side."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from imkern.runtime import require

N_FOLDS = 5
Split = tuple[np.ndarray, np.ndarray]


def groups_per_kind(kinds: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique([kinds, groups], axis=1)[0])


def folds(kinds: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Each picture is tested once, except the only group of a class, which has to stay in training."""
    counts = groups_per_kind(kinds, groups)
    testable = np.flatnonzero(~np.isin(groups, groups[counts[kinds] < 2]))
    require(len(set(groups[testable])) > 1, "nothing can be tested: no class has two pictures, or two groups of them")
    n_folds = max(2, min(N_FOLDS, groups_per_kind(kinds[testable], groups[testable]).max()))
    names, numbers = np.unique(groups[testable], return_inverse=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class smaller than the folds is fine
        parts = StratifiedGroupKFold(n_folds).split(testable, kinds[testable], rng.permutation(len(names))[numbers])
        tests = [testable[test] for _, test in parts if len(test)]
    return [(np.setdiff1d(np.arange(len(kinds)), test), test) for test in tests]


def few_shots(kinds: np.ndarray, groups: np.ndarray, shots: int, rng: np.random.Generator) -> Split:
    """Up to ``shots`` pictures per class, from as few groups as that takes; the other groups are the test.

    Each class keeps one group back if it has two, so a class may get fewer shots.
    """
    names, numbers = np.unique(groups, return_inverse=True)
    order = np.lexsort((rng.random(len(kinds)), rng.permutation(len(names))[numbers]))
    train = []
    for kind in np.unique(kinds):
        members = order[kinds[order] == kind]
        spare = members[groups[members] != groups[members[-1]]]
        train += (spare if len(spare) else members)[:shots].tolist()
    test = np.flatnonzero(~np.isin(groups, groups[train]))
    require(len(test), "nothing is left to test: every group is needed for training")
    return np.sort(train), test
