"""The row of totals that a spreadsheet puts under a table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from rulegen.table import numerals
from rulegen.table.cells import Cells, Floats, Numbers, Text
from rulegen.table.table import Table, loosely

_HEADINGS = ("total", "totals", "grand total", "sum", "合计", "总计")


def without_totals(
    batches: Iterable[Table], again: Callable[[], Iterable[Table]]
) -> Iterator[Table]:
    """Without a last row that is headed "Total" and holds the sum of some column.

    `again` reads the file anew. Only a file with such a heading is read twice.
    """
    n_rows, totals_row = 0, None
    for table in batches:
        n_rows += table.n_rows
        if table.n_rows and table.names and _heading(table) in _HEADINGS:
            if totals_row is None:
                totals_row = _totals_row(again())
            if totals_row == n_rows:
                table = _without_last(table)
        yield table


def _heading(table: Table) -> str:
    return loosely(str(table.arrow.column(0)[-1])).rstrip(":：")


def _totals_row(batches: Iterable[Table]) -> int:
    """The number of the last row if it holds a sum of two or more numbers, or else 0."""
    n_rows, sums, terms, last = 0, np.zeros(1), np.zeros(1), np.zeros(1)
    for table in batches:
        if table.n_rows and len(table.names) > 1:
            n_rows += table.n_rows
            columns = (_numbers(table.cells(i)) for i in range(1, len(table.names)))
            found = np.array([(x.sum(1), (x != 0).sum(1), x[:, -1]) for x in columns])
            sums, terms, last = sums + found[:, 0], terms + found[:, 1], found[:, 2]
    is_sum = np.isclose(sums - last, last, rtol=1e-3, atol=0) & (terms > 2)
    return n_rows if (is_sum & (last != 0)).any() else 0


def _numbers(cells: Cells) -> Floats:
    """By decimal mark and row, with 0 for all that is not a finite number."""
    values = np.zeros((2, 1))
    if isinstance(cells, Numbers):
        values = np.array([cells.values] * 2, float)
    elif isinstance(cells, Text):
        text = pc.utf8_trim_whitespace(cells.distinct)
        values = np.array([numerals.numbers(text, m).take(cells.codes) for m in ".,"])
    return np.where(np.isfinite(values), values, 0)


def _without_last(table: Table) -> Table:
    last = table.n_rows - 1
    return replace(
        table.take(np.arange(table.n_rows) < last),
        arrow=table.arrow.slice(0, last),
        notes=(*table.notes, f"Left out {table.place(last)}, which holds totals."),
    )
