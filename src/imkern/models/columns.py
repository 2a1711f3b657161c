"""Extra columns of the table, numbers or categories, as kernels beside the pictures'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imkern.kernels import Gaussian
from imkern.models.terms import Term
from imkern.runtime import InputError, require

PRIOR_SHARE = 0.25  # of the pictures' weight, for all columns together; the labels then move it


@dataclass(frozen=True)
class Column:
    """A missing number counts as the mean; an unknown category is as far from each known one."""

    name: str
    categories: list[str] | None = None
    mean: float = 0.0
    deviation: float = 1.0

    def encode(self, values: Any, n: int) -> np.ndarray:
        values = np.asarray(values)
        require(values.shape == (n,), f"the column {self.name!r} must have one value for each of the {n} pictures")
        if self.categories is not None:
            return (values.astype(str)[:, None] == self.categories).astype(np.float32)
        try:
            numbers = (values.astype(np.float64) - self.mean) / self.deviation
        except ValueError as error:
            raise InputError(f"the column {self.name!r} held numbers in training, but now: {error}") from None
        return np.clip(np.nan_to_num(numbers), -1e6, 1e6).astype(np.float32)[:, None]


def fit_columns(columns: Mapping[str, Any] | None) -> list[Column]:
    fitted = []
    for name in () if columns is None else columns:
        values = np.asarray(columns[name])  # type: ignore[index]
        if values.dtype.kind in "iuf":
            known = values[np.isfinite(values)]
            require(len(known), f"the column {name!r} is empty")
            fitted.append(Column(name, None, float(known.mean()), float(known.std()) or 1.0))
        else:
            fitted.append(Column(name, np.unique(values.astype(str)).tolist()))
    return fitted


def with_columns(terms: Sequence[Term], columns: Sequence[Column]) -> list[Term]:
    weight = PRIOR_SHARE * sum(term.weight for term in terms) / max(len(columns), 1)
    extra = [Term(f"column {c.name}", f"column {k}", Gaussian(), weight, sharpness=1.0) for k, c in enumerate(columns)]
    return [*terms, *extra]
