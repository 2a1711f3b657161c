"""A fitted model as plain arrays: f_c(x) = Σ_k K_k(x, reference) · A_kc + b_c. And how it is fitted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from imkern.learn import LowDensitySeparation
from imkern.learn.landmarks import nystrom_axes
from imkern.learn.ridge import Targets, choose_weights, solve
from imkern.mercer import Clip
from imkern.mercer.diagnosis import centred, examine
from imkern.models.terms import Term, blend, fit_terms, stack
from imkern.runtime import warn
from imkern.runtime.settings import require_memory
from imkern.structures.channels import Channels

EXACT_LIMIT = 3000  # pictures; above this, only landmarks are compared with
N_LANDMARKS = 1000
SELECTION_LIMIT = 600  # pictures on which the kernel weights are chosen
STRANGE_SHARE = 0.05  # a new picture is strange if it is further from the rest than all but this share in training


@dataclass(frozen=True)
class Finding:
    """What the diagnosis of one term's training matrix found, and what was done."""

    min_eigenvalue: float
    negative_mass: float
    repair: str


@dataclass(frozen=True)
class Machine:
    terms: list[Term]  # with their learned weights
    reference: Channels
    coefficients: np.ndarray  # (k, reference, c)
    intercept: np.ndarray
    sharpness: float
    strange_below: float
    findings: list[Finding]

    def score(self, channels: Channels) -> tuple[np.ndarray, np.ndarray]:
        """The decision values, and each picture's resemblance to each reference picture."""
        grams = stack(self.terms, channels, self.reference)
        return (grams @ self.coefficients).sum(0) + self.intercept, blend(self.terms, grams)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * scores, axis=1)


def choose_reference(targets: Targets, n_landmarks: int | None, n_terms: int) -> np.ndarray:
    """The pictures that others are compared with: all of them, or landmarks spread over the classes."""
    n = len(targets.groups)
    m = min(n, n_landmarks or (n if n <= EXACT_LIMIT else N_LANDMARKS))
    if m < n and not n_landmarks:
        warn(f"{n} pictures are too many to compare all with all, so {m} of them serve as landmarks")
    needed = 8 * m * (m * (2 * n_terms + 6) + 4 * n) + 5e5 * m
    require_memory(needed, f"training on {n} pictures against {m}", "Set fewer landmarks (--landmarks, n_landmarks)")
    return _spread_sample(targets, m)


def _spread_sample(targets: Targets, size: int) -> np.ndarray:
    """Indices with as many from each class as can be, and the labelled before the unlabelled."""
    order = np.random.default_rng(0).permutation(len(targets.groups))
    kinds = np.where(targets.trusted, targets.values.argmax(1), -1)[order]
    turn = np.empty(len(order))
    for kind in np.unique(kinds):
        turn[kinds == kind] = np.arange(np.sum(kinds == kind)) + (kind < 0) * len(order)
    return np.sort(order[np.argsort(turn, kind="stable")[:size]])


def fit_machine(
    terms: Sequence[Term], reference: Channels, indices: np.ndarray, others: Iterable[Any], targets: Targets
) -> Machine:
    """Fit on the reference pictures, at ``indices`` of the targets, and on further batches of (indices, channels)."""
    terms, grams = fit_terms(terms, reference)
    own, means = targets.take(indices), grams.mean(1)
    findings, maps = zip(*(_diagnose(term, gram) for term, gram in zip(terms, grams)))

    def repaired(k: int, rows: np.ndarray) -> np.ndarray:
        return _mapped(rows - means[k], maps[k], axis=1) / terms[k].variance

    chosen = _spread_sample(own, min(SELECTION_LIMIT, int(own.trusted.sum())))
    samples = np.array([repaired(k, gram[chosen])[:, chosen] for k, gram in enumerate(grams)])
    weights, ridge = choose_weights(samples, np.array([term.weight for term in terms]), own.take(chosen))
    terms = [replace(term, weight=float(weight)) for term, weight in zip(terms, weights)]

    def combined(rows: np.ndarray) -> Any:
        return sum(weight * repaired(k, rows[k]) for k, weight in enumerate(weights))

    gram = combined(grams)
    axes = nystrom_axes((gram + gram.T) / 2)[0]
    points, trained = [gram @ axes], [indices]
    for more, channels, *_ in others:
        if len(more):
            points.append(combined(stack(terms, channels, reference)) @ axes)
            trained.append(more)
    coordinates, order = np.vstack(points), np.concatenate(trained)
    solution = solve(coordinates, _completed(targets.take(order), coordinates, len(indices)), ridge)

    dual = axes @ solution.coefficients
    coefficients = np.array([t.weight / t.variance * _mapped(dual, m, axis=0) for t, m in zip(terms, maps)])
    intercept = solution.intercept - np.einsum("kn,knc->c", means, coefficients)
    nearest = np.where(own.groups[:, None] == own.groups, 0, blend(terms, grams)).max(1)
    strange = float(np.quantile(nearest, STRANGE_SHARE))
    return Machine(terms, reference, coefficients, intercept, solution.sharpness, strange, list(findings))


def _diagnose(term: Term, gram: np.ndarray) -> tuple[Finding, np.ndarray | None]:
    found = examine(gram, term.kernel)
    if found.warning and term.sharpness is None:  # a fitted width is not the user's to change
        warn(f"{term.name}: {found.warning}")
    # The model centres each kernel, so only what stays negative after centring needs a repair.
    repair = None if found.conditionally_positive_definite else Clip().fit(centred(gram)).map_
    return Finding(found.min_eigenvalue, found.negative_mass, "none" if repair is None else "clip"), repair


def _mapped(values: np.ndarray, repair: np.ndarray | None, axis: int) -> np.ndarray:
    """Centre along the reference pictures, and repair. The map is symmetric, so it folds into the coefficients."""
    values = values - values.mean(axis, keepdims=True)
    if repair is not None:
        values = values @ repair if axis else repair @ values
    return values - values.mean(axis, keepdims=True)


def _completed(targets: Targets, points: np.ndarray, n_reference: int) -> Targets:
    """Give the unlabelled pictures the labels that low density separation finds for them."""
    if targets.trusted.all():
        return targets
    codes, reference = np.where(targets.trusted, targets.values.argmax(1), -1), points[:n_reference]
    separation = LowDensitySeparation().fit(reference @ reference.T, codes[:n_reference])
    rest = separation.predict(points[n_reference:] @ reference.T)
    codes = np.where(targets.trusted, codes, np.concatenate([separation.transduction_, rest]))
    return targets._replace(values=np.eye(targets.values.shape[1])[codes])


def fit_described(
    terms: Sequence[Term], channels: Channels, targets: Targets, n_landmarks: int | None = None
) -> tuple[Machine, np.ndarray]:
    """Fit on pictures whose features are at hand. Also gives the indices of the reference pictures."""
    chosen = choose_reference(targets, n_landmarks, len(terms))
    rest = np.setdiff1d(np.arange(len(channels)), chosen)
    batches = ((batch, channels[batch]) for batch in np.array_split(rest, len(rest) // 256 + 1))
    return fit_machine(terms, channels[chosen], chosen, batches, targets), chosen
