"""Which pictures to label next."""

from collections.abc import Iterable

import numpy as np

from imkern.models.machine import Machine
from imkern.models.reading import Batch
from imkern.models.terms import blend, stack
from imkern.structures.channels import Channels, concatenate

CANDIDATES = 600  # the least certain pictures, among which the choice is made
NOISE = 0.1  # of one label, as a share of the pictures' variance


def suggest(machine: Machine, batches: Iterable[Batch], n: int) -> tuple[np.ndarray, dict[int, str]]:
    """The chosen indices, and the pictures that could not be read."""
    errors: dict[int, str] = {}
    kept: list[Channels] = []
    indices, doubts, rows = np.zeros(0, int), np.zeros(0), np.zeros((0, len(machine.reference)))
    for batch in batches:
        errors |= batch.errors
        if batch.channels is None:
            continue
        scores, resemblance = machine.score(batch.channels)
        top = np.sort(machine.probabilities(scores), axis=1)
        indices, rows = np.append(indices, batch.indices), np.vstack([rows, resemblance])
        # A picture unlike all labelled ones may be of a new class, however sure the model is.
        margins = np.where(resemblance.max(1) < machine.strange_below, 0, top[:, -1] - top[:, -2])
        doubts = np.append(doubts, (1 - margins) ** 0.3)  # few labels give a rough margin
        fresh = np.flatnonzero(rows.max(1) < 1 - 1e-4)  # the others are in the training set already
        best = fresh[np.argsort(-doubts[fresh], kind="stable")[: max(CANDIDATES, n)]]
        indices, doubts, rows = indices[best], doubts[best], rows[best]
        kept = [concatenate([*kept, batch.channels])[best]]
    if not len(indices):
        return indices, errors
    among, known = (blend(machine.terms, stack(machine.terms, side)) for side in (kept[0], machine.reference))
    return indices[most_informative(np.block([[among, rows], [rows.T, known]]), doubts, n)], errors


def most_informative(gram: np.ndarray, doubts: np.ndarray, n: int) -> list[int]:
    """Greedily, the candidates whose labels would most reduce the model's variance where it is in doubt.

    ``gram`` covers the candidates and then the labelled pictures. Each choice explains away the variance
    of the pictures like it, so the next is unlike it.
    """
    values, vectors = np.linalg.eigh(gram)
    gram, m = (vectors * np.maximum(values, 0)) @ vectors.T, len(doubts)
    noise = NOISE * max(1 - gram.mean(), 1e-6)
    left = gram[:m, :m] - gram[:m, m:] @ np.linalg.solve(gram[m:, m:] + noise * np.eye(len(gram) - m), gram[m:, :m])
    chosen: list[int] = []
    for _ in range(min(n, m)):
        gains = doubts * (doubts @ left**2) / (np.diag(left) + noise)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        left = left - np.outer(left[best], left[best]) / (left[best, best] + noise)
    return chosen
