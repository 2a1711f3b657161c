"""Choosing what to label: the least-squares SVM, read as a Gaussian process."""

import numpy as np

# Both were chosen on the development halves of the benchmark sets.
LABEL_NOISE = 0.1  # the variance of one label, as a share of the items' variance
DOUBT_POWER = 0.3  # flattens the margins, which are rough when labels are few


def doubts_of(probabilities: np.ndarray, is_novel: np.ndarray) -> np.ndarray:
    """``(n,)``: 0 for a sure prediction, and 1 for a tie between the two best classes.

    A novel item may be of a new class, however sure the model is, so it is in full doubt.
    """
    runner_up, best = np.sort(probabilities, axis=1)[:, -2:].T
    margins = np.where(is_novel, 0, best - runner_up)
    return (1 - margins) ** DOUBT_POWER


def most_informative(gram: np.ndarray, doubts: np.ndarray, n: int) -> list[int]:
    """Greedily, the ``n`` candidates whose labels would remove the most posterior variance where there is doubt.

    ``gram`` covers the candidates, which have one doubt each, and then the labelled items. Each choice explains
    away the variance of the candidates like it, so the next is unlike it.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    gram = (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
    noise = LABEL_NOISE * max(1 - gram.mean(), 1e-6)
    candidates, labelled = slice(len(doubts)), slice(len(doubts), None)
    between = gram[labelled, candidates]
    noisy = gram[labelled, labelled] + noise * np.eye(len(between))
    covariance = gram[candidates, candidates] - between.T @ np.linalg.solve(noisy, between)
    return greedy_choice(covariance, doubts, noise, n)


def greedy_choice(covariance: np.ndarray, doubts: np.ndarray, noise: float, n: int) -> list[int]:
    """The same, from the candidates' posterior covariance C. Each choice takes a term v vᵀ from it."""
    doubts = doubts.astype(covariance.dtype)
    taken = np.zeros((0, len(doubts)), covariance.dtype)  # each v so far, so that C need not be rewritten
    variances = np.diag(covariance)
    # A label for j takes C_ij² / (C_jj + noise) from the variance of each i. This is Σ_i doubt_i C_ij².
    reach = doubts @ covariance**2

    chosen: list[int] = []
    for _ in range(min(n, len(doubts))):
        gains = doubts * reach / (variances + noise)
        gains[chosen] = -np.inf
        best = int(gains.argmax())
        chosen.append(best)
        v = (covariance[best] - taken[:, best] @ taken) / np.sqrt(variances[best] + noise)
        weighted = doubts * v
        along_v = covariance @ weighted - (taken @ weighted) @ taken
        reach = reach - 2 * v * along_v + v**2 * (weighted @ v)
        variances = variances - v**2
        taken = np.vstack([taken, v])
    return chosen
