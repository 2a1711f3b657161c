"""Each pair of pictures compared once, for all the splits that may share the kernel's fitted settings.

A kernel's window, projections, scalings and bandwidths come from a few training pictures. Any split that trains on
those can use the same table of all pairs, and no test picture of its own has reached a setting.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from imkern.evaluation.splits import Split
from imkern.evaluation.survey import Sample
from imkern.evaluation.trial import Outcome, fit_and_test
from imkern.kernels import Family
from imkern.models.supervised import SupervisedModel
from imkern.pipeline.extraction import BATCH, Batch, Extraction
from imkern.pipeline.kernel import PictureKernel, Reference
from imkern.pipeline.landmarks import EXACT_LIMIT
from imkern.runtime.settings import current
from imkern.structures.channels import Channels

# Twice as many pictures as the projections take their rows from. A smaller training part is used whole.
N_FITTED = 250
MEMORY_SHARE = 0.25  # of the budget, for the tables that are kept
_POSITION = "position"  # a channel, by which a picture is found in the table


class _Table(NamedTuple):
    fitted_to: np.ndarray  # positions in the sample
    kernel: PictureKernel
    channels: Channels
    stack: np.ndarray  # (terms, n, n)


@dataclass(frozen=True)
class _LookUp(Extraction):
    """Yields the channels of the sample's pictures, which it knows by their identity."""

    channels: Any = None
    positions: Any = None

    def batches(
        self, pictures: Any, columns: Any = None, indices: Any = None, *, hold: bool = False, then: Any = None
    ) -> Iterator[Batch]:
        indices = np.arange(len(pictures)) if indices is None else np.asarray(indices)
        for own in (indices[start : start + BATCH] for start in range(0, len(indices), BATCH)):
            channels = self.of(pictures, own)
            yield Batch(own, then(channels) if then else channels, {})

    def of(self, pictures: Sequence[Any], indices: np.ndarray) -> Channels:
        return self.channels[np.array([self.positions[id(pictures[i])] for i in indices])]


@dataclass(eq=False, repr=False)
class _Tabulated(PictureKernel):
    """A fitted kernel whose values are looked up. Fitting it only sets the terms' variances."""

    table: Any = None

    def fit_reference(
        self, pictures: Sequence[Any], columns: Any = None, chosen: Any = None, *, skip: bool
    ) -> Reference:
        channels = self.extraction.of(pictures, chosen)  # type: ignore[attr-defined]
        stack = self.stack(channels)
        return Reference(self.with_variances(stack), chosen, channels, stack, {})

    def stack(self, X: Any, Y: Any = None) -> np.ndarray:
        rows, columns = (side.at(_POSITION)[:, 0] for side in (X, X if Y is None else Y))
        return np.array([gram[np.ix_(rows, columns)] for gram in self.table], np.float64)

    def kept_of(self, channels: Channels) -> Channels:
        return Channels(super().kept_of(channels).named | {_POSITION: channels.at(_POSITION)})


class Trials:
    """Fits and tests a model on splits of one sample. Where that saves work, the splits share their kernel values."""

    def __init__(self, model: Any, sample: Sample, classes: list[Any], splits: Sequence[Split]) -> None:
        self._model, self._sample, self._classes = model, sample, classes
        self._tables: list[_Table] = []
        n, largest = len(sample.pictures), max(len(split.train) for split in splits)
        self._last_test = np.full(n, len(splits))  # per picture: the last split that tests it
        for number, split in enumerate(splits):
            self._last_test[split.test] = number
        is_exact = isinstance(model, SupervisedModel) and largest <= (model.n_landmarks or EXACT_LIMIT)
        # From few shots, most pairs are of two test pictures, which nothing needs.
        self._shares = is_exact and not sample.columns and 2 * largest >= n and self._fits_in_memory(1)

    def run(self, train: np.ndarray, test: np.ndarray, within: np.ndarray | None = None) -> Outcome:
        """The settings may come from any pictures ``within`` the split's training part, by default ``train``."""
        parts = self._sample.take(train), self._sample.take(test), self._classes
        if not self._shares:
            return fit_and_test(self._model, *parts)
        table = self._table_for(train if within is None else within)
        outcome = fit_and_test(self._model, *parts, prepare=self._looking_up(table))
        # The model must not keep the table alive.
        fitted, trained = copy.copy(outcome.model), outcome.model._trained
        del fitted._new_kernel
        fitted._trained = replace(trained, kernel=replace(table.kernel, terms=trained.kernel.terms))
        return outcome._replace(model=fitted)

    def _looking_up(self, table: _Table) -> Callable[[Any], None]:
        positions = {id(picture): position for position, picture in enumerate(self._sample.pictures)}
        extraction = _LookUp({}, channels=table.channels, positions=positions)
        kernel = _Tabulated(table.kernel.name, extraction, table.kernel.terms, table.stack)
        return lambda model: setattr(model, "_new_kernel", lambda: kernel)

    def _table_for(self, train: np.ndarray) -> _Table:
        for table in self._tables:
            if np.isin(table.fitted_to, train).all():
                return table
        if not self._fits_in_memory(len(self._tables) + 1):
            self._tables.pop()
        # Those that are tested last serve the most splits. Within one split, they are drawn at random.
        shuffled = np.random.default_rng(0).permutation(train)
        fitted_to = np.sort(shuffled[np.argsort(-self._last_test[shuffled], kind="stable")[:N_FITTED]])
        self._tables.append(self._tabulate(fitted_to))
        return self._tables[-1]

    def _tabulate(self, fitted_to: np.ndarray) -> _Table:
        pictures = self._sample.pictures
        kernel, own = self._model._new_kernel().fit_channels([pictures[i] for i in fitted_to], None, None, skip=False)
        kernel = replace(kernel, terms=[term.fitted(own.channels) for term in kernel.terms])
        channels = kernel.extraction.describe(pictures).channels
        stack = np.empty((len(kernel.terms), len(pictures), len(pictures)), np.float32)
        Family({str(k): term for k, term in enumerate(kernel.terms)})(channels, out=stack.transpose(1, 2, 0))
        channels = Channels(channels.named | {_POSITION: np.arange(len(pictures))[:, None]})
        return _Table(fitted_to, kernel, channels, stack)

    def _fits_in_memory(self, n_tables: int) -> bool:
        n_values = n_tables * len(self._model._new_kernel().terms) * len(self._sample.pictures) ** 2
        return 4 * n_values <= MEMORY_SHARE * current().memory_gb * 1e9
