"""Training and test parts that keep each group on one side. ``codes`` are the pictures' class indices."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from imkern.runtime import require
from imkern.structures.labels import groups_per_class

N_FOLDS = 5  # the usual number
_NOTHING_TO_TEST = (
    "nothing can be tested: no class has two pictures, or two groups of them. "
    "If different things were taken for repeated shots, give the groups with --group-column, or use --no-auto-groups"
)


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def folds(codes: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Each picture is tested once, except the only group of a class, which has to stay in training."""
    only_groups = groups[groups_per_class(codes, groups)[codes] < 2]
    testable = np.flatnonzero(~np.isin(groups, only_groups))
    require(len(set(groups[testable])) > 1, _NOTHING_TO_TEST)
    most_groups = groups_per_class(codes[testable], groups[testable]).max()
    splitter = StratifiedGroupKFold(int(np.clip(most_groups, 2, N_FOLDS)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class smaller than the folds is fine
        parts = splitter.split(testable, codes[testable], _renumbered(groups[testable], rng))
        tests = [testable[test] for _, test in parts if len(test)]
    return [Split(np.setdiff1d(np.arange(len(codes)), test), test) for test in tests]


def few_shots(codes: np.ndarray, groups: np.ndarray, shots: int, rng: np.random.Generator) -> Split:
    """Up to ``shots`` pictures per class, from as few groups as that takes; the other groups are the test.

    Each class keeps one group back if it has two, so a class may get fewer shots.
    """
    order_within_group = rng.random(len(codes))
    order = np.lexsort((order_within_group, _renumbered(groups, rng)))
    train = []
    for code in np.unique(codes):
        members = order[codes[order] == code]
        without_last_group = members[groups[members] != groups[members[-1]]]
        train += (without_last_group if len(without_last_group) else members)[:shots].tolist()
    test = np.flatnonzero(~np.isin(groups, groups[train]))
    require(len(test), "nothing is left to test: every group is needed for training")
    return Split(np.sort(train), test)


def thinned(train: np.ndarray, codes: np.ndarray, groups: np.ndarray, share: float) -> np.ndarray:
    """That share of each class's groups among ``train``, and at least one. A smaller share keeps a subset."""
    order = _renumbered(groups[train], np.random.default_rng(0))
    kept = np.zeros(len(train), bool)
    for code in np.unique(codes[train]):
        members = codes[train] == code
        own_groups = np.unique(order[members])
        kept |= members & np.isin(order, own_groups[: max(1, round(share * len(own_groups)))])
    return train[kept]


def _renumbered(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same groups in a random order."""
    names, numbers = np.unique(groups, return_inverse=True)
    return rng.permutation(len(names))[numbers]
