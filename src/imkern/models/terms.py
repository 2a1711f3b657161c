"""The terms of a model: each is one kernel on one channel, with the little that is fitted to the training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imkern.kernels import ChiSquared, Family, Kernel, Normalized, local
from imkern.structures import FeatureSets, Graphs
from imkern.structures.channels import Channels

SAMPLE = 400  # parts from which a typical distance is taken


@dataclass(frozen=True)
class Term:
    name: str
    channel: str
    kernel: Kernel  # with a unit diagonal
    weight: float = 1.0
    attributes: Sequence[str] | None = None  # of a graph
    scaling: str = ""  # "centre" or "standardise": done to each dimension, before each part gets unit length
    sharpness: float | None = None  # fit σ or μ so that two typical parts score exp(−sharpness)
    mean: np.ndarray | None = None
    deviation: np.ndarray | None = None
    variance: float = 1.0  # of the training pictures in this kernel's space

    @property
    def has_parts(self) -> bool:
        return self.kernel_itself.takes is not np.ndarray

    @property
    def kernel_itself(self) -> Kernel:
        """Without its normalisation."""
        return self.kernel.kernel if isinstance(self.kernel, Normalized) else self.kernel

    @property
    def metric(self) -> int:
        kernel = self.kernel_itself
        named = getattr(kernel, "local", getattr(kernel, "vertex_kernel", "gaussian"))
        return local.CHI2 if isinstance(kernel, ChiSquared) else local.METRICS[named]

    def values(self, channels: Channels) -> np.ndarray:
        """One row per part, of all pictures."""
        source = channels.at(self.channel)
        if isinstance(source, Graphs):
            rows = source._attribute_values(self.attributes)
        else:
            rows = source._points.flat("values") if isinstance(source, FeatureSets) else source
        if self.mean is None:
            return rows
        rows = (rows - self.mean) / (1 if self.deviation is None else self.deviation)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)

    def structure(self, channels: Channels) -> Any:
        """What the kernel compares."""
        source, rows = channels.at(self.channel), self.values(channels)
        if isinstance(source, Graphs):
            source = source._with_attribute(rows)
            return source if self.kernel_itself.takes is Graphs else source.sets()
        return source if isinstance(source, FeatureSets) else rows

    def fitted(self, channels: Channels) -> "Term":
        term = replace(self, mean=None, deviation=None)
        rows = term.values(channels)
        if self.scaling and len(channels) > 1:
            deviation = rows.std(0)
            # The floor steadies the deviations of a small training set.
            deviation = deviation + deviation.mean() / np.sqrt(len(rows)) + 1e-6
            term = replace(self, mean=rows.mean(0), deviation=deviation if self.scaling == "standardise" else None)
        return term if self.sharpness is None else term.with_rate(self.sharpness / term.typical_distance(channels))

    def typical_distance(self, channels: Channels) -> float:
        """Between two parts; 1 if all are alike."""
        rows = self.values(channels)
        sample = rows[np.unique(np.linspace(0, len(rows) - 1, min(SAMPLE, len(rows))).astype(int))]
        parts = local.lay_out(sample, np.array([len(sample)]), self.metric)
        typical = local.dissimilarity_matrix(parts, 0, parts, 0).sum() / max(len(sample) * (len(sample) - 1), 1)
        return typical if typical > 1e-6 else 1.0

    def with_rate(self, rate: float) -> "Term":
        term = replace(self, kernel=clone(self.kernel))
        kernel = term.kernel_itself
        kernel.set_params(**{"mu": rate} if hasattr(kernel, "mu") else {"sigma": float(np.sqrt(0.5 / rate))})
        return term


def stack(terms: Sequence[Term], X: Channels, Y: Channels | None = None) -> np.ndarray:
    """``(k, n, m)``. Terms on the same structure go through one family, which shares what it can."""
    out = np.empty((len(terms), len(X), len(X if Y is None else Y)))
    alike: dict[str, list[int]] = {}
    for k, term in enumerate(terms):
        alike.setdefault(repr((term.channel, term.attributes, term.scaling, term.kernel_itself.takes)), []).append(k)
    for indices in alike.values():
        family, lead = Family({str(k): terms[k].kernel for k in indices}), terms[indices[0]]
        out[indices] = family(lead.structure(X), None if Y is None else lead.structure(Y)).transpose(2, 0, 1)
    return out


def fit_terms(terms: Sequence[Term], channels: Channels) -> tuple[list[Term], np.ndarray]:
    """The fitted terms, and their stack on the training pictures."""
    fitted = [term.fitted(channels) for term in terms]
    grams = stack(fitted, channels)
    # The floor keeps a kernel that sees no difference between the pictures from being blown up into noise.
    variances = [max(float(np.diag(gram).mean() - gram.mean()), 1e-2) for gram in grams]
    return [replace(term, variance=variance) for term, variance in zip(fitted, variances)], grams


def blend(terms: Sequence[Term], grams: np.ndarray) -> np.ndarray:
    """The terms' weighted mean, in which each spreads as far as its weight says. A picture scores 1 with itself."""
    factors = np.array([term.weight / term.variance for term in terms])
    return np.tensordot(factors / factors.sum(), grams, 1)
