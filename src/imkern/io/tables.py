"""CSV tables, as spreadsheets save them and as they open them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from imkern.runtime import InputError, require

# A spreadsheet would run such text as a formula. Apostrophes count, so that guarding can be undone exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_ROWS = 50  # how far down the header may lie


class Table(NamedTuple):
    file: Path
    columns: dict[str, list[str]]  # by lower-case header
    rows: list[int]  # the row of each entry, as a spreadsheet numbers them

    def place(self, index: int) -> str:
        return f"{self.file}, row {self.rows[index]}"


def read_table(file: Path, required: Sequence[str]) -> Table:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, row {line}: this is not UTF-8 text; save the table as CSV UTF-8") from None
    for delimiter in ",;\t":
        # The delimiter is the one under which some row names the required columns.
        for number, row in enumerate(islice(_rows(file, text, delimiter, strict=False), _HEADER_ROWS), 1):
            if set(required) <= set(map(column_name, row)):
                return _body(file, list(_rows(file, text, delimiter, strict=True)), number)
    wanted = " and ".join(required)
    raise InputError(f"{file}: no header row with the columns {wanted}, separated by commas, semicolons or tabs")


def column_name(header: str) -> str:
    return header.strip().casefold()


def _rows(file: Path, text: str, delimiter: str, strict: bool) -> Iterable[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
            number += 1
    except csv.Error as error:
        raise InputError(f"{file}, row {number}: {error}; look for a stray quote") from None


def _body(file: Path, rows: list[list[str]], header_row: int) -> Table:
    header = [column_name(cell) for cell in rows[header_row - 1]]
    for name in filter(None, header):
        require(header.count(name) == 1, f"{file}, row {header_row}: two columns are called {name!r}")
    table = Table(file, {name: [] for name in header if name}, [])
    for number, row in enumerate(rows[header_row:], header_row + 1):
        if not any(row) or list(map(column_name, row)) == header:
            continue
        require(
            not any(row[len(header) :]),
            f"{file}, row {number}: more cells than the header has; put quotes round a value that holds the separator",
        )
        table.rows.append(number)
        for name, cell in zip(header, row + [""] * len(header)):
            if name:
                table.columns[name].append(cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell)
    return table


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?", cell))


def numbers(table: Table, name: str) -> np.ndarray:
    """A column as floats, with NaN where it is empty. It may use a decimal point or a decimal comma, not both."""
    cells = table.columns[name]

    def refuse(index: int, fault: str) -> InputError:
        return InputError(f"{table.place(index)}: the {name} {cells[index]!r} {fault}")

    for index, cell in enumerate(cells):
        if cell and (not is_number(cell) or cell.count(",") + cell.count(".") > 1):
            raise refuse(index, "is not a plain number; leave out units and thousands separators")
    commas = [index for index, cell in enumerate(cells) if "," in cell]
    if commas and any("." in cell for cell in cells):
        raise refuse(commas[0], "has a comma, but other rows have a decimal point; use one of the two")
    if commas and all(re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cells[index]) for index in commas):
        raise refuse(commas[0], "could have a decimal comma or a thousands separator; use a decimal point or neither")
    values = np.array([float(cell.replace(",", ".").replace("−", "-") or "nan") for cell in cells])
    if np.isinf(values).any():
        raise refuse(int(np.isinf(values).argmax()), "is too large")
    return values


def write_table(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.7g}"
    return "" if value is None else str(value)
