"""The presets' learner: a least-squares SVM, one class against the rest, or kernel ridge regression.

Its leave-one-out predictions have a closed form, whole groups at a time too. So the kernel weights,
the penalty and the softmax temperature are all chosen inside the training data, with no refitting.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

# Where the search starts, and how far (as a standard deviation of logarithms) it is expected to
# stray. With few labels these priors hold; with many, the data do.
RIDGE, RIDGE_SPREAD = 0.05, 1.0
SHARPNESS, SHARPNESS_SPREAD = 9.0, 0.35
WEIGHT_SPREAD = 1.0
_BIAS = 100.0  # a constant kernel this large leaves the bias all but unpenalised


class Targets(NamedTuple):
    values: np.ndarray  # (n, c): one-hot classes, or one number
    groups: np.ndarray  # whole numbers; a group is left out together
    trusted: np.ndarray  # whether the label was given, rather than inferred

    def take(self, index: np.ndarray) -> "Targets":
        return Targets(*(array[index] for array in self))

    @property
    def classify(self) -> bool:
        return self.values.shape[1] > 1

    def standardised(self) -> tuple["Targets", float, float]:
        """Numbers with mean 0 and deviation 1, and their former mean and deviation. Classes stay as they are."""
        mean, deviation = (0.0, 1.0) if self.classify else (float(self.values.mean()), float(self.values.std()) or 1.0)
        return self._replace(values=(self.values - mean) / deviation), mean, deviation

    def balance(self) -> np.ndarray:
        """Weights of mean 1 under which a small class is not drowned by a large one."""
        weights = (
            self.values @ np.maximum(self.values.sum(0), 1) ** -0.5 if self.classify else np.ones(len(self.groups))
        )
        return weights / weights.mean()

    def evidence(self) -> np.ndarray:
        """How much each left-out item tells: a group counts once, and the only group of a class not at all."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        kinds = self.values.argmax(1)
        n_groups = np.bincount(np.unique([kinds, group], axis=1)[0], minlength=self.values.shape[1])
        return self.trusted * (n_groups[kinds] > 1) / sizes[group]


def _by_size(groups: np.ndarray) -> list[np.ndarray]:
    """The groups' members, as one (groups, size) array per size, to be solved in a batch."""
    order = np.argsort(groups, kind="stable")
    sizes = np.unique(groups, return_counts=True)[1]
    return [order[np.repeat(sizes, sizes) == size].reshape(-1, size) for size in np.unique(sizes)]


def _loss(scores: np.ndarray, targets: Targets, evidence: np.ndarray, sharpness: float) -> tuple[float, np.ndarray]:
    """The negative log-likelihood of left-out scores, and its gradient."""
    if targets.classify:
        logs = log_softmax(sharpness * scores, axis=1)
        return -evidence @ (targets.values * logs).sum(1), sharpness * evidence[:, None] * (
            np.exp(logs) - targets.values
        )
    errors = scores - targets.values
    variance = evidence @ errors[:, 0] ** 2 / evidence.sum() + 1e-6
    return evidence.sum() * np.log(variance) / 2, evidence[:, None] * errors / variance


def choose_weights(stack: np.ndarray, prior: np.ndarray, targets: Targets) -> tuple[np.ndarray, float]:
    """Weights that sum to 1 for the ``(k, n, n)`` stack, and the ridge: those that best predict left-out groups."""
    targets, evidence, k = targets.standardised()[0], targets.evidence(), len(prior)
    if not evidence.any():
        return prior / prior.sum(), RIDGE
    start = np.log([*prior / prior.sum(), RIDGE, SHARPNESS])
    spreads = np.array([*[WEIGHT_SPREAD] * k, RIDGE_SPREAD, SHARPNESS_SPREAD])
    batches, noise = _by_size(targets.groups), 1 / targets.balance()
    together = targets.groups[:, None] == targets.groups

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        values = np.exp(start + spreads * steps)
        inverse = np.linalg.inv(np.tensordot(values[:k], stack, 1) + np.diag(values[k] * noise) + _BIAS)

        def within_groups(right: np.ndarray) -> np.ndarray:
            solved = np.empty_like(right)
            for members in batches:
                solved[members] = np.linalg.solve(inverse[members[:, :, None], members[:, None]], right[members])
            return solved

        residuals = within_groups(inverse @ targets.values)
        scores = targets.values - residuals
        loss, slope = _loss(scores, targets, evidence, values[-1])
        pulled = within_groups(slope)
        by_entry = inverse @ (pulled @ targets.values.T - together * (pulled @ residuals.T)) @ inverse
        gradient = [*np.tensordot(stack, by_entry, 2), np.diag(by_entry) @ noise, 0.0] * values
        gradient[-1] = np.sum(slope * scores) * targets.classify
        return loss + steps @ steps / 2, spreads * gradient + steps

    found = minimize(objective, np.zeros(k + 2), jac=True, method="L-BFGS-B", bounds=[(-8, 8)] * (k + 2), tol=1e-5)
    values = np.exp(start + spreads * found.x)
    return values[:k] / values[:k].sum(), float(values[k] / values[:k].sum())


class Solution(NamedTuple):
    coefficients: np.ndarray
    intercept: np.ndarray
    sharpness: float  # one over the softmax temperature


def solve(points: np.ndarray, targets: Targets, ridge: float) -> Solution:
    """Fit on explicit coordinates, whether they stand for the exact kernel or for its landmarks."""
    targets, mean, deviation = targets.standardised()
    roots = np.sqrt(targets.balance())[:, None]
    design, wanted = roots * np.column_stack([points, np.full(len(points), np.sqrt(_BIAS))]), roots * targets.values
    spread = np.linalg.solve(design.T @ design + ridge * np.eye(design.shape[1]), design.T).T
    weights = spread.T @ wanted
    residuals = wanted - design @ weights
    for members in _by_size(targets.groups):
        leverage = spread[members] @ design[members].transpose(0, 2, 1)
        residuals[members] = np.linalg.solve(np.eye(members.shape[1]) - leverage, residuals[members])
    left_out, evidence = targets.values - residuals / roots, targets.evidence()

    def objective(step: float) -> float:
        return _loss(left_out, targets, evidence, SHARPNESS * np.exp(SHARPNESS_SPREAD * step))[0] + step**2 / 2

    step = minimize_scalar(objective, bounds=(-8, 8)).x if targets.classify and evidence.any() else 0.0
    sharpness = SHARPNESS * float(np.exp(SHARPNESS_SPREAD * step))
    return Solution(deviation * weights[:-1], deviation * weights[-1] * np.sqrt(_BIAS) + mean, sharpness)
