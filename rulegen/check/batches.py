"""The rows of a check, in batches of bounded size, each with the model's own answer."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from rulegen.check.probes import probes
from rulegen.check.subjects import Batch
from rulegen.options.tables import Reading
from rulegen.predictor import Predictor
from rulegen.table.scoring import raw_cells, read_rows
from rulegen.table.table import Table
from rulegen.tree.model import TreeModel

_BATCH_CELLS = 4_000_000
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 200_000


class Batches:
    def __init__(self, model: TreeModel) -> None:
        self._model = model
        self._predictor = Predictor(model)
        # A row costs about as much as ten cells, however few it has.
        self._size = max(1, _BATCH_CELLS // (len(model.columns) + 10))

    @property
    def sample_size(self) -> int:
        return min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(self._model.columns)))

    def of_probes(self) -> Iterator[Batch]:
        remaining, start = probes(self._model), 0
        while rows := list(islice(remaining, self._size)):
            cells = [[row[c.name] for row in rows] for c in self._model.columns]
            yield self.of_cells("boundary", range(start, start + len(rows)), cells)
            start += len(rows)

    def of_cells(
        self, source: str, numbers: Sequence[int], cells: Sequence[Sequence[object]]
    ) -> Batch:
        columns = self._model.columns
        data = {c.name: values for c, values in zip(columns, cells, strict=True)}
        leaves = self._leaves(data, Reading()) if columns else [0] * len(numbers)
        return Batch(source, numbers, columns, cells, leaves)

    def of_table(self, table: Table, reading: Reading, n_rows: int) -> Iterator[Batch]:
        """That many rows, spread evenly over the table."""
        model = self._model
        chosen = np.arange(n_rows) * table.n_rows // max(1, n_rows)
        for start in range(0, n_rows, self._size):
            numbers = chosen[start : start + self._size]
            mask = np.zeros(table.n_rows, dtype=bool)
            mask[numbers] = True
            part = table.take(mask)
            cells = raw_cells(part, model.columns, model.n_inputs, reading)
            leaves = self._leaves(part, reading)
            yield Batch("data", numbers.tolist(), model.columns, cells, leaves)

    def _leaves(self, data: Any, reading: Reading) -> list[int]:
        rows = read_rows(data, self._model.columns, self._model.n_inputs, reading)
        leaves: list[int] = self._predictor.leaves(rows).tolist()
        return leaves
