"""The one kernel on pictures that lies under every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from imkern.io.pictures import as_list
from imkern.kernels import Family, Kernel
from imkern.kernels.tiling import joint_signature
from imkern.learn.combination import kernel_variance
from imkern.pipeline.columns import Columns, column_terms
from imkern.pipeline.compaction import for_reference
from imkern.pipeline.extraction import Batch, Errors, Extraction
from imkern.pipeline.projections import Projection
from imkern.pipeline.terms import Term
from imkern.structures.channels import Channels


@dataclass(eq=False, repr=False)
class PictureKernel(Kernel):
    """The weighted mean of its terms, in which each spreads as far as its weight says. The diagonal is 1.

    It compares pictures, or the channels that its ``extraction`` made of them. Fitting gives a new kernel.
    """

    name: str  # of the preset, or of the kernels that were asked for
    extraction: Extraction
    terms: Sequence[Term]

    takes = Channels

    def __repr__(self) -> str:
        return f"the picture kernel {self.name}"

    @property
    def positive_semidefinite(self) -> bool:
        return all(term.kernel.positive_semidefinite for term in self.terms)

    @property
    def weights(self) -> np.ndarray:
        return np.array([term.weight for term in self.terms])

    @property
    def shares(self) -> np.ndarray:
        """The factors of the terms' values, which sum to 1."""
        factors = self.weights / [term.variance for term in self.terms]
        return factors / factors.sum()

    def prepare(self, X: Channels) -> Any:
        return self.terms[0]._prepare_all(self.terms, X)

    def block(self, X: Any, Y: Any) -> np.ndarray:
        return self.blend(self.terms[0]._block_all(self.terms, X, Y))

    def stack(self, X: Any, Y: Any = None) -> np.ndarray:
        """``(terms, n, m)``: each term's own values."""
        family = Family({str(position): term for position, term in enumerate(self.terms)})
        return family(*self._accept_pair(X, Y)).transpose(2, 0, 1)

    def blend(self, stack: np.ndarray) -> np.ndarray:
        """This kernel's values, from those of its terms."""
        return np.tensordot(self.shares, stack, 1)

    def fit_reference(
        self, pictures: Sequence[Any], columns: Columns | None = None, chosen: Any = None, *, skip: bool
    ) -> "Reference":
        """Fit a preset's kernel to the pictures. Only the ``chosen`` ones, by default all, are described."""
        kernel, (indices, channels, errors) = self.fit_channels(pictures, columns, chosen, skip=skip)
        kernel, stack = kernel.fit_terms(channels)
        return Reference(kernel, indices, channels, stack, errors)

    def fit_channels(self, pictures: Sequence[Any], columns: Any, chosen: Any, *, skip: bool) -> tuple[Self, Batch]:
        """The first two steps, and the chosen pictures as the extraction yields them from now on."""
        kernel = self.fit_extraction(pictures, columns)
        unrounded = replace(kernel.extraction, rounding={})  # rounding comes after the projections
        batch = unrounded.describe(pictures, columns, chosen, skip=skip)
        kernel, channels = kernel.fit_projections(batch.channels)
        return kernel, batch._replace(channels=channels)

    def fit_extraction(self, pictures: Sequence[Any], columns: Columns | None = None) -> Self:
        """The first step of fitting, before any picture is described. Each extra column becomes a term."""
        extraction = self.extraction.fitted(pictures, columns)
        return replace(self, extraction=extraction, terms=[*self.terms, *column_terms(extraction.columns, self.terms)])

    def fit_projections(self, channels: Channels) -> tuple[Self, Channels]:
        """The second step. Also gives the channels as the extraction yields them from now on."""
        paths = dict.fromkeys(term.channel.path for term in self.terms if term.channel.is_layer)
        extraction = replace(self.extraction, projections=[Projection.fit(path, channels) for path in paths])
        return replace(self, extraction=extraction), extraction.finished(channels)

    def fit_terms(self, channels: Channels) -> tuple[Self, np.ndarray]:
        """The last step: scalings, bandwidths and variances. Also gives the stack of these pictures."""
        fitted = replace(self, terms=[term.fitted(channels) for term in self.terms])
        stack = fitted.stack(channels)
        return fitted.with_variances(stack), stack

    def with_variances(self, stack: np.ndarray) -> Self:
        terms = [replace(term, variance=kernel_variance(gram)) for term, gram in zip(self.terms, stack)]
        return replace(self, terms=terms)

    def kept_of(self, channels: Channels) -> Channels:
        """What a model keeps of its reference pictures."""
        return for_reference(channels, self.terms)

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, terms=[replace(term, weight=float(weight)) for term, weight in zip(self.terms, weights)])

    def _accept(self, X: Any) -> Channels:
        return X if isinstance(X, Channels) else self.extraction.describe(as_list(X)).channels

    def _effort(self, members: Sequence[Any]) -> float:
        return self.terms[0]._effort(self.terms)

    def _signature(self) -> str | None:
        return joint_signature(self.terms)


class Reference(NamedTuple):
    """A fitted kernel, and the pictures to which it was fitted and with which others are compared."""

    kernel: PictureKernel
    indices: np.ndarray
    channels: Channels
    stack: np.ndarray  # (terms, m, m)
    errors: Errors
