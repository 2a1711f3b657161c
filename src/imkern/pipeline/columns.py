"""Extra columns of a table, numbers or categories, as kernels beside the pictures'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from imkern.io.pictures import as_list
from imkern.kernels import Gaussian
from imkern.pipeline.channels import extra_column
from imkern.pipeline.terms import Term
from imkern.runtime import InputError, require
from imkern.structures.labels import as_array, empty_cells

PRIOR_SHARE = 0.25  # of the pictures' weight, for all columns together; set by hand, and then moved by the labels
MOST_DEVIATIONS = 1e6  # keeps the squared distance of a wild value within float32

Columns = dict[str, np.ndarray]  # by name, one cell per picture


@dataclass(frozen=True)
class ExtraColumn:
    """A missing number counts as the mean. A missing category is one of its own; an unknown one is like none."""

    name: str
    categories: list[str] | None = None
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def fit(cls, name: str, cells: np.ndarray) -> Self:
        values = typed(cells)
        if values.dtype.kind != "f":
            return cls(name, np.unique(values).tolist())
        known = values[np.isfinite(values)]
        require(len(known), f"the column {name!r} is empty")
        return cls(name, None, float(known.mean()), float(known.std()) or 1.0)

    def encode(self, cells: np.ndarray) -> np.ndarray:
        """``(n, categories)`` one-hot, or ``(n, 1)`` standard scores."""
        if self.categories is not None:
            return (_as_texts(cells)[:, None] == self.categories).astype(np.float32)
        try:
            scores = (_as_numbers(cells) - self.mean) / self.deviation
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {self.name!r} held numbers in training, but now: {error}") from None
        return np.clip(np.nan_to_num(scores), -MOST_DEVIATIONS, MOST_DEVIATIONS).astype(np.float32)[:, None]


def typed(cells: np.ndarray) -> np.ndarray:
    """Floats if every filled cell is a number, and else texts."""
    filled = cells[~empty_cells(cells)]
    are_numbers = all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in filled)
    return _as_numbers(cells) if are_numbers and cells.dtype.kind != "U" else _as_texts(cells)


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    filled = ~empty_cells(cells)
    numbers[filled] = cells[filled].astype(np.float64)
    return numbers


def _as_texts(cells: np.ndarray) -> np.ndarray:
    return np.where(empty_cells(cells), "", cells.astype(str))


def column_terms(columns: Sequence[ExtraColumn], picture_terms: Sequence[Term]) -> list[Term]:
    total_weight = PRIOR_SHARE * sum(term.weight for term in picture_terms)
    return [
        Term(f"column {column.name}", extra_column(k), Gaussian(), total_weight / len(columns), bandwidth_factor=1.0)
        for k, column in enumerate(columns)
    ]


def pictures_and_columns(pictures: Any, columns: Any = None) -> tuple[list[Any], Columns]:
    """Users' input in one form. ``pictures`` may be a table with a ``path`` column, whose other columns are extra."""
    if (table := _as_table(pictures)) is not None:
        require(columns is None, "give the extra columns either in the table of pictures or as `columns`, not both")
        require("path" in table, f"a table of pictures needs the column path; it has {', '.join(map(str, table))}")
        for name in ("label", "group"):
            require(name not in table, f"{name!r} cannot be an extra column; take it out of the table of pictures")
        pictures, columns = table.pop("path"), table
    pictures = as_list(pictures)
    if columns is None:
        return pictures, {}
    table = dict(columns) if isinstance(columns, Mapping) else _as_table(columns)
    if table is None:
        raise InputError(f"columns must map names to values, or be a table, not {type(columns).__name__}")
    return pictures, {name: as_array(cells) for name, cells in table.items()}


def require_filled(columns: Columns, names: Sequence[str], n: int) -> None:
    """Each of the named columns is there, with a cell for each of ``n`` pictures."""
    require(set(names) <= set(columns), f"this model also needs the columns {', '.join(map(str, names))}, from a table")
    for name in names:
        require(
            columns[name].shape == (n,),
            f"the column {name!r} must have one value for each of the {n} pictures. To cross-validate, give the "
            "pictures as a table with a path column and the extra ones, since scikit-learn cannot split a dict",
        )


def _as_table(rows: Any) -> dict[str, Any] | None:
    """The columns of a data frame, a structured array or a list of dicts, all of which scikit-learn can split."""
    if hasattr(rows, "columns"):
        return {name: rows[name] for name in rows.columns}
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return {name: rows[name] for name in rows.dtype.names}
    if isinstance(rows, Sequence) and rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}
    return None
