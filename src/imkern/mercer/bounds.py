"""The paper's statistical view: how likely a Gram matrix is to be diagonally dominant, and so positive definite."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from imkern.mercer.diagnosis import TOLERANCE, as_gram, dominant_rows
from imkern.runtime.errors import require_count, require_number


def mcdiarmid(epsilon: float, n: int, difference: float) -> float:
    """exp(−2ε² / n c²): bounds P(f − E f > ε) if each of n independent arguments can move f by c at most."""
    ratio = epsilon / difference if difference else math.inf
    return math.exp(-2 * ratio * ratio / n)


def modified_mcdiarmid(epsilon: float, n: int, usual: float, largest: float, eta: float) -> float:
    """The paper's lemma, for an f in [0, ``largest``] that is below ``usual`` with probability ``eta``."""
    return eta * mcdiarmid(epsilon, n, usual) + (1 - eta) * mcdiarmid(epsilon, n, largest - usual)


@dataclass(frozen=True, kw_only=True)
class DominanceBound:
    """p_d, the chance that the Gram matrix of ``size`` items is not diagonally dominant."""

    size: int
    estimate: float | None  # the paper's (5), with its expectations estimated; above 1 it says nothing
    plain_estimate: float | None  # the same with McDiarmid's own inequality
    reason: str | None  # why the bound does not apply, if it does not
    observed: float  # the share of random subsets that were not diagonally dominant
    observed_indefinite: float  # and that were not positive semidefinite

    def __str__(self) -> str:
        seen = (
            f"Of random subsets of {self.size} items, {self.observed:.0%} were not diagonally dominant "
            f"and {self.observed_indefinite:.0%} were indefinite."
        )
        if self.estimate is None:
            return f"{seen} The paper's bound on the former does not apply: {self.reason}."
        return f"{seen} The paper's bound on the former is {self.estimate:.2g}: a plug-in estimate, not a guarantee."


def dominance_bound(
    gram: Any, *, size: int | None = None, eta: float = 1 - 1e-6, n_subsets: int = 100, random_state: int = 0
) -> DominanceBound:
    """The paper's bound (5) for ``size`` items (by default half of them), beside the observed frequency.

    It is a plug-in estimate. It needs the ``eta`` quantile of a row's sum, which a few hundred items
    cannot show, and the lemma conditions on an event before it applies an inequality that needs
    independence. Only :func:`diagnose`, on the actual matrix, is certain.
    """
    gram = as_gram(gram)
    size = min(len(gram), max(2, len(gram) // 2)) if size is None else size
    require_count("size", size, least=2, most=len(gram))
    require_count("n_subsets", n_subsets)
    require_number("eta", eta, most=1)
    rng, row_sums, failed, indefinite = np.random.default_rng(random_state), [], 0, 0
    for _ in range(n_subsets if size < len(gram) else 1):
        chosen = rng.choice(len(gram), size, replace=False)
        subset = gram[np.ix_(chosen, chosen)]
        row_sums.append((subset - np.diag(np.diag(subset))).sum(1))
        if not dominant_rows(subset).all():
            values = np.linalg.eigvalsh(subset)
            failed, indefinite = failed + 1, indefinite + bool(values[0] < -TOLERANCE * np.abs(values).max())

    k, n = float(np.diag(gram).mean()), size - 1
    margin, reason = k - n * float(gram[~np.eye(len(gram), dtype=bool)].mean()), None
    if np.ptp(np.diag(gram)) > 1e-4 * abs(k):
        reason = "the diagonal is not constant (normalise the kernel)"
    elif gram.min() < 0:
        reason = "the kernel has negative values"
    elif margin <= 0:
        reason = "an average row is not dominated by its diagonal (lower σ)"
    usual, largest = float(np.quantile(row_sums, eta)), n * float(gram.max())
    return DominanceBound(
        size=size,
        estimate=None if reason else size * modified_mcdiarmid(margin, n, usual, largest, eta),
        plain_estimate=None if reason else size * mcdiarmid(margin, n, float(gram.max())),
        reason=reason,
        observed=failed / len(row_sums),
        observed_indefinite=indefinite / len(row_sums),
    )
