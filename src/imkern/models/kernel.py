"""A preset's kernel on pictures, for any kernel method."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from imkern.io.pictures import as_list, name_of, white_levels
from imkern.mercer import Sweep, sweep_sigma
from imkern.models.groups import find_groups, number_groups
from imkern.models.presets import make_recipe
from imkern.models.reading import Reader, raise_first
from imkern.models.splits import groups_per_kind
from imkern.models.terms import blend, fit_terms, stack
from imkern.runtime.errors import require_choice
from imkern.runtime.settings import require_memory


class ImageKernel(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns pictures into kernel values against the training pictures, for ``kernel="precomputed"``.

    The values are a weighted mean of the preset's kernels, with a unit diagonal. They are not repaired:
    follow with :class:`imkern.mercer.Clip` where definiteness matters. Settings as for :class:`ImageClassifier`.
    """

    def __init__(
        self,
        preset: str = "auto",
        *,
        kernels: Sequence[str] | None = None,
        backbone: str | None = None,
        unreadable: str = "raise",
    ) -> None:
        self.preset = preset
        self.kernels = kernels
        self.backbone = backbone
        self.unreadable = unreadable

    def fit(self, pictures: Any, y: Any = None) -> Self:
        self.fit_transform(pictures)
        return self

    def fit_transform(self, pictures: Any, y: Any = None) -> np.ndarray:
        """The Gram matrix of the pictures. ``kept_`` has the indices of those that could be read."""
        require_choice("unreadable", self.unreadable, ("raise", "skip"))
        pictures, recipe = as_list(pictures), make_recipe(self.preset, self.kernels, self.backbone)
        n = len(pictures)
        require_memory(8 * n * n * (2 * len(recipe.terms) + 1), f"comparing {n} pictures all with all", "Use fewer")
        self.preset_, self._reader = recipe.name, Reader(recipe.extractors, white_levels(pictures))
        self.kept_, self._reference, errors = self._reader.whole(pictures, skip=self.unreadable == "skip")
        self.skipped_ = {name_of(pictures[i], i): cause for i, cause in errors.items()}
        self._terms, grams = fit_terms(recipe.terms, self._reference)
        return blend(self._terms, grams)

    def transform(self, pictures: Any) -> np.ndarray:
        check_is_fitted(self)
        pictures, rows = as_list(pictures), [np.zeros((0, len(self._reference)))]
        for batch in self._reader.batches(pictures):
            raise_first(pictures, batch.errors)
            rows.append(blend(self._terms, stack(self._terms, batch.channels, self._reference)))
        return np.vstack(rows)

    def _sweep(self, labels: np.ndarray, groups: Any) -> tuple[Any, Sweep | None]:
        """The first kernel and, if it has a σ, its sweep around the fitted one."""
        term, kinds = self._terms[0], np.unique(labels[self.kept_], return_inverse=True)[1]
        if getattr(term.kernel_itself, "sigma", None) is None:
            return term.kernel_itself, None
        numbers = (
            find_groups(self._reference, kinds) if groups is None else number_groups(groups[self.kept_], len(kinds))
        )
        can_validate = kinds.any() and groups_per_kind(kinds, numbers).min() > 1
        sigmas, X = term.kernel_itself.sigma * 2.0 ** np.arange(-4, 5), term.structure(self._reference)
        return term.kernel_itself, sweep_sigma(
            term.kernel, X, kinds if can_validate else None, sigmas=sigmas, groups=numbers
        )
