"""Reading a column as a model knows it, never by a fresh guess."""

import datetime
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.options.tables import Reading
from rulegen.table.cells import (
    DAY,
    Cells,
    Instants,
    Numbers,
    Text,
    Typed,
    Values,
    as_values,
    read_float,
    read_iso,
    spell,
    whole,
)
from rulegen.table.encoded import UNSEEN
from rulegen.table.kinds import as_floats, as_instants, require, without_markers
from rulegen.table.table import Site, counted, listed, quoted
from rulegen.tree.columns import Column

# A column of identifiers would otherwise be remembered whole.
_MAX_UNSEEN = 1000


@dataclass
class Surprises:
    """What a column holds that training did not, added up over batches of rows."""

    column: Column
    gaps: int = 0
    unseen_rows: int = 0
    unseen: Counter[Any] = field(default_factory=Counter)

    def add(self, cells: Typed, values: NDArray[Any]) -> None:
        if self.column.fill is not None:
            self.gaps += int(np.count_nonzero(np.isnan(values)))
        if isinstance(cells, Values) and (rows := values == UNSEEN).any():
            self.unseen_rows += int(np.count_nonzero(rows))
            counts = np.bincount(cells.codes[rows])
            for code in np.flatnonzero(counts)[:_MAX_UNSEEN].tolist():
                value = cells.distinct[code]
                if value in self.unseen or len(self.unseen) < _MAX_UNSEEN:
                    self.unseen[value] += int(counts[code])

    def notes(self) -> list[str]:
        notes = []
        if self.unseen:
            commonest = [value for value, _ in self.unseen.most_common()]
            shown = listed(commonest) + " at least" * (len(commonest) >= _MAX_UNSEEN)
            notes.append(
                f"Column {quoted(self.column.name)} has categories unseen in training "
                f"in {counted(self.unseen_rows, 'row')}: {shown}."
            )
        if self.gaps:
            notes.append(
                f"Column {quoted(self.column.name)} is missing in "
                f"{counted(self.gaps, 'row')}, and never was in training."
            )
        return notes


def conformed(cells: Cells, column: Column, site: Site, reading: Reading) -> Typed:
    """The cells, cleaned, as the type of the column: `Values` for an unordered one."""
    if isinstance(cells, Text):
        # Late, as a table in memory has no need of Arrow.
        from rulegen.table.interpret import as_column
        from rulegen.table.text import Written

        return as_column(Written(cells, site, reading, column.markers), column)
    if column.trim and isinstance(cells, Values):
        trimmed = [v.strip(" ") if type(v) is str else v for v in cells.distinct]
        cells = Values(cells.codes, trimmed)
    cells, _ = without_markers(cells, (*column.markers, *reading.missing))
    if column.kind == "number":
        return _numbers(cells, site)
    if column.is_ordered:
        return _instants(cells, site)
    return _categories(cells, column, site)


def encoded(cells: Typed, column: Column) -> NDArray[Any]:
    """The result of `conformed`, as a column of the matrix."""
    values: NDArray[Any]
    if isinstance(cells, Values):
        values = cells.spread(_codes(cells.distinct, column.categories), np.float64)
    else:
        values = cells.values // DAY if column.kind == "date" else cells.values
    return values


def _codes(values: list[Any], categories: tuple[Any, ...]) -> list[float]:
    if len(categories) > 8 * len(values):
        return [code_of(value, categories) for value in values]
    codes: dict[Any, float] = dict(zip(categories, count(), strict=False))
    codes[None] = np.nan
    return list(map(codes.get, values, repeat(UNSEEN)))


def code_of(value: Any, categories: tuple[Any, ...]) -> float:
    if value is None:
        return np.nan
    if not categories or isinstance(value, str) != isinstance(categories[0], str):
        return UNSEEN
    index = bisect_left(categories, value)
    return index if index < len(categories) and categories[index] == value else UNSEEN


def _numbers(cells: Typed, site: Site) -> Numbers:
    if isinstance(cells, Numbers):
        return cells
    if isinstance(cells, Instants):
        raise site.error("it holds dates, and the model takes numbers.")
    cells = _parsed(cells, read_float)
    require(cells, site, lambda v: isinstance(v, int | float), "is not a number.")
    return Numbers(as_floats(cells))


def _instants(cells: Typed, site: Site) -> Instants:
    if isinstance(cells, Instants):
        return cells
    cells = _parsed(as_values(cells) if isinstance(cells, Numbers) else cells, read_iso)
    require(
        cells,
        site,
        lambda value: isinstance(value, datetime.date),
        "is not a date. Give dates, datetimes or ISO 8601 text such as 2024-03-01.",
    )
    return as_instants(cells)


def _parsed(cells: Values, parse: Callable[[str], object]) -> Values:
    """Text that does not parse stays as it is, for the caller to refuse."""
    results = (parse(v.strip()) if type(v) is str else None for v in cells.distinct)
    distinct = zip(cells.distinct, results, strict=True)
    return Values(cells.codes, [v if new is None else new for v, new in distinct])


def _categories(cells: Typed, column: Column, site: Site) -> Values:
    if isinstance(cells, Instants):
        raise site.error("it holds dates, and the model takes categories.")
    if isinstance(cells, Numbers):
        cells = as_values(cells)
    if column.kind == "boolean":
        require(cells, site, lambda value: value in (0, 1), "is not true or false.")
        return Values(
            cells.codes, [v if v is None else bool(v) for v in cells.distinct]
        )
    if column.categories and type(column.categories[0]) is not str:
        problem = "is not a number, as the categories of this column are."
        require(cells, site, lambda value: isinstance(value, int | float), problem)
        return Values(cells.codes, list(map(whole, cells.distinct)))
    if set(map(type, cells.distinct)) <= {str, type(None)}:
        return cells
    # A library that read 2, 3, "5more" may give the 2 as a number. But a number that
    # was "007" or "1.50" has lost its spelling.
    known = set(column.categories)
    lost = {read_float(str(category)) for category in known}

    def is_spelt_safely(value: object) -> bool:
        is_new_number = type(value) in (int, float) and value not in lost
        return isinstance(value, str) or spell(value) in known or is_new_number

    problem = (
        "is not text, as the categories of this column are. Read the column as text."
    )
    require(cells, site, is_spelt_safely, problem)
    return Values(cells.codes, [v if v is None else spell(v) for v in cells.distinct])
