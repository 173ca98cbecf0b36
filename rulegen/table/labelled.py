"""The rows of a table that have a target, for training and for scoring against it."""

from numbers import Integral
from typing import Any

import numpy as np

from rulegen.table.cells import Cells, Mask, Numbers, Typed, is_missing
from rulegen.table.frames import one_column
from rulegen.table.table import Site, Table, counted, loosely, quoted

_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")


def given_column(table: Table, given: Any, role: str) -> tuple[int | None, str, Cells]:
    """The index, name and cells of a column that is either named or given as values."""
    if isinstance(given, str | Integral):
        index = table.index(given, f" to be the {role}")
        return index, table.names[index], table.cells(index)
    name = getattr(given, "name", None)
    name = name if isinstance(name, str) and name else role
    return None, name, one_column(given, role, table.n_rows)


def labelled_rows(labels: Typed, site: Site) -> Mask | None:
    """The rows to keep, or None for all of them. Notes those left out."""
    table = site.table
    dropped = is_missing(labels)
    if count := int(np.count_nonzero(dropped)):
        if count == table.n_rows:
            raise site.error("the target is missing in every row.")
        site.notes.append(
            f"Left out {counted(count, 'row')} with no {quoted(site.name)}; the first "
            f"is {table.place(int(dropped.argmax()))}."
        )
    if _ends_in_totals(table, labels):
        site.notes.append(
            f"Left out {table.place(table.n_rows - 1)}, which holds totals."
        )
        dropped[-1] = True
    elif not count:
        return None
    return ~dropped


def _ends_in_totals(table: Table, labels: Typed) -> bool:
    """Whether a file's last row is headed "Total" and its target is the sum of the rest."""
    if (
        not table.source
        or table.arrow is None
        or not isinstance(labels, Numbers)
        or table.n_rows < 3
    ):
        return False
    heading = loosely(str(table.arrow.column(0)[-1])).rstrip(":：")
    values = labels.values
    return heading in _TOTALS and bool(
        np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3)
    )
