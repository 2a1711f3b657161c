"""A table's column as numbers, however its country spells them."""

import re

import numpy as np

from imkern.io.tables import Table
from imkern.runtime import InputError


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?", cell.strip()))


def _could_be_thousands(cell: str, mark: str) -> bool:
    return bool(re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+", cell))


def numbers(table: Table, name: str) -> np.ndarray:
    """Floats, with NaN where a cell is empty. What could be read in two ways is refused."""
    cells = [cell.strip() for cell in table.columns[name]]

    def refuse(index: int, fault: str) -> InputError:
        return InputError(f"{table.place(index)}: the {name} {cells[index]!r} {fault}")

    commas, points = ([index for index, cell in enumerate(cells) if mark in cell] for mark in ",.")
    # Semicolons separate the cells where the comma is the decimal mark, and there a point may group thousands.
    has_semicolons = table.delimiter == ";"
    points_may_group = has_semicolons and all(_could_be_thousands(cells[i].partition(",")[0], ".") for i in points)
    if points and points_may_group:
        if not commas and all(cells[index].count(".") == 1 for index in points):
            raise refuse(
                points[0], "could have a decimal point or a thousands separator; use a decimal comma or neither"
            )
        plain = [cell.replace(".", "") for cell in cells]
    else:
        plain = cells
    for index, cell in enumerate(plain):
        if cell and (not is_number(cell) or cell.count(",") + cell.count(".") > 1):
            raise refuse(index, "is not a plain number; leave out units and thousands separators")
    if commas and points and not points_may_group:
        raise refuse(commas[0], "has a comma, but other rows have a decimal point; use one of the two")
    if commas and not has_semicolons and all(_could_be_thousands(cells[index], ",") for index in commas):
        raise refuse(commas[0], "could have a decimal comma or a thousands separator; use a decimal point or neither")
    values = np.array([float(cell.replace(",", ".").replace("−", "-") or "nan") for cell in plain])
    if np.isinf(values).any():
        raise refuse(int(np.isinf(values).argmax()), "is too large")
    return values
