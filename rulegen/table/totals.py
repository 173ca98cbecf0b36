"""The row of totals that a spreadsheet puts under a table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow.compute as pc

from rulegen.table import numerals
from rulegen.table.cells import Cells, Floats, Numbers, Text
from rulegen.table.table import Table, loosely

_HEADINGS = ("total", "totals", "grand total", "sum", "合计", "总计")
_TEXT_TYPES = ("string", "large_string", "string_view")
# A number is not the sum of this many others, all of one sign, by chance.
_MANY_TERMS = 5


def without_totals(
    batches: Iterable[Table], again: Callable[[], Iterable[Table]]
) -> Iterator[Table]:
    """Without a last row that is headed "Total" and holds sums of the other rows.

    `again` reads the file anew. Only a file with such a heading is read twice.
    """
    n_rows, totals_row = 0, cache(lambda heading: _totals_row(again(), heading))
    for table in batches:
        n_rows += table.n_rows
        if table.n_rows and len(table.names) > 1 and _starts_with_text(table):
            heading = table.arrow.column(0)[-1]
            is_headed = loosely(str(heading)).rstrip(":：") in _HEADINGS
            if is_headed and totals_row(heading.as_py()) == n_rows:
                table = _without_last(table)
        yield table


def _starts_with_text(table: Table) -> bool:
    kind = table.arrow.column(0).type
    return str(getattr(kind, "value_type", kind)) in _TEXT_TYPES


def _totals_row(batches: Iterable[Table], heading: str) -> int:
    """The number of the last row if it holds totals, or else 0."""
    n_rows = n_headed = 0
    tallies = last = np.zeros(1)
    for table in batches:
        n_rows += table.n_rows
        n_headed += table.arrow.column(0).to_pylist().count(heading)
        if n_headed > 1:  # an ordinary category
            return 0
        if table.n_rows:
            columns = (_numbers(table.cells(i)) for i in range(1, len(table.names)))
            found = np.stack([_tallies(numbers) for numbers in columns], axis=1)
            tallies, last = tallies + found[:-1], found[-1]
    sums, n_positive, n_negative = tallies
    n_terms, is_filled = n_positive + n_negative - 1, last != 0
    is_sum = np.isclose(sums - last, last, rtol=1e-3, atol=0) & is_filled
    is_sum &= n_terms > 1
    is_telling = is_sum & (n_terms >= _MANY_TERMS) & (n_positive * n_negative == 0)
    are_most = 2 * is_sum.any(1).sum() > is_filled.any(1).sum()
    return n_rows if are_most or is_telling.any() else 0


def _tallies(numbers: Floats) -> Floats:
    """By decimal mark: the sum, how many are above and below 0, and the last."""
    signs = (numbers > 0).sum(1), (numbers < 0).sum(1)
    return np.array([numbers.sum(1), *signs, numbers[:, -1]])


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
