"""A table to the rows that a model scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.errors import RulegenError
from rulegen.options.tables import Reading
from rulegen.table.conform import Surprises, conformed, encoded
from rulegen.table.encoded import Rows
from rulegen.table.frames import float_matrix
from rulegen.table.labelled import given_column, labelled_rows
from rulegen.table.raw import raw_column
from rulegen.table.sources import load
from rulegen.table.table import Site, Table, counted
from rulegen.table.targets import quantities
from rulegen.threads import in_parallel
from rulegen.tree.columns import Column, Kind, Target


class RowReader:
    """Reads one table, or the batches of one file, for a model's columns."""

    def __init__(
        self, columns: Sequence[Column], n_inputs: int, reading: Reading
    ) -> None:
        self._columns = columns
        self._n_inputs = n_inputs
        self._reading = reading
        self._surprises = [Surprises(column) for column in columns]
        self._remarks: list[list[str]] = [[] for _ in columns]

    def read(self, table: Table) -> Rows:
        columns = self._columns
        places = _places(table, columns, self._n_inputs)
        if table.matrix is not None and _are_plain_numbers(columns, self._reading):
            return Rows(table.matrix, np.array(places, dtype=np.int64))
        values = np.empty((table.n_rows, len(columns)), order="F")

        def fill(slot: int) -> None:
            column = columns[slot]
            site = Site(table, column.name, [])
            cells = conformed(table.cells(places[slot]), column, site, self._reading)
            values[:, slot] = encoded(cells, column)
            self._surprises[slot].add(cells, values[:, slot])
            self._remarks[slot] = self._remarks[slot] or site.notes

        if table.n_rows:
            in_parallel(fill, range(len(columns)), table.threads)
        return Rows(values, np.arange(len(columns), dtype=np.int64))

    def notes(self) -> list[str]:
        """On all the rows read so far."""
        pairs = zip(self._remarks, self._surprises, strict=True)
        return [note for remarks, found in pairs for note in remarks + found.notes()]


def read_rows(
    data: Any,
    columns: Sequence[Column],
    n_inputs: int,
    reading: Reading,
    target: Target | None = None,
    labels: Any = None,
) -> Rows:
    """`labels` are the target's values, where the table does not hold them."""
    if (
        target is None
        and reading.names is None
        and _are_plain_numbers(columns, reading)
    ):
        # The short way, as scoring one row of an array takes only microseconds.
        matrix = float_matrix(data)
        if matrix is not None and matrix.shape[1] == n_inputs:
            return Rows(matrix, np.array([c.position for c in columns], dtype=np.int64))
    table = load(data, reading)
    notes = list(table.notes)
    outcome = None
    if target is not None:
        table, outcome = _with_target(table, target, labels, reading, notes)
    reader = RowReader(columns, n_inputs, reading)
    rows = reader.read(table)
    return Rows(rows.values, rows.places, outcome, (*notes, *reader.notes()))


def raw_cells(
    data: Any, columns: Sequence[Column], n_inputs: int, reading: Reading
) -> list[list[object]]:
    """For each column, the Python values that deployed code would be given.

    Padding and markers that the model records are left in, for that code to clean.
    """
    table = load(data, reading)
    places = _places(table, columns, n_inputs)
    if not table.n_rows:
        return [[] for _ in columns]
    return [
        raw_column(table.cells(place), column, Site(table, column.name, []), reading)
        for column, place in zip(columns, places, strict=True)
    ]


def _are_plain_numbers(columns: Sequence[Column], reading: Reading) -> bool:
    return not reading.missing and all(
        column.kind == "number" and not column.markers for column in columns
    )


def _places(table: Table, columns: Sequence[Column], n_inputs: int) -> list[int]:
    if not table.names and not table.n_rows:
        return [0] * len(columns)
    width = len(table.names)
    by_name = table.naming == "own" or (
        table.naming == "numbered" and all(table.matches(c.name) for c in columns)
    )
    if by_name:
        return table.find_each([c.name for c in columns], ", which the model needs")
    if width != n_inputs:
        raise RulegenError(
            f"The table has {counted(width, 'column')} and no names, and the model was "
            f"trained on {n_inputs:,}. Give the same columns in the same order, "
            "without the target, or give names."
        )
    return [column.position for column in columns]


def _with_target(
    table: Table, target: Target, labels: Any, reading: Reading, notes: list[str]
) -> tuple[Table, NDArray[Any]]:
    """The rows that have a target, and their target."""
    if not table.n_rows:
        raise RulegenError(f"{table.title} has no rows to score.")
    given = labels
    if labels is None:
        # An array that holds its target has the stand-in names that training gave it.
        given, table = target.name, replace(table, naming="own")
    site = Site(table, target.name, notes)
    column = _as_column(target)
    cells = conformed(given_column(table, given, "target")[2], column, site, reading)
    if (kept := labelled_rows(cells, site)) is not None:
        table, cells = table.take(kept), cells.take(kept)
    if not target.classes:
        return table, quantities(cells, replace(site, table=table), "target")
    codes = encoded(cells, column)
    surprises = Surprises(column)
    surprises.add(cells, codes)
    notes += surprises.notes()
    return table, codes.astype(np.int32)


def _as_column(target: Target) -> Column:
    classes: tuple[Any, ...] = target.classes
    kind: Kind = "category" if classes else "number"
    if classes and type(classes[0]) is bool:
        kind = "boolean"
    return Column(target.name, kind, 0, classes)
