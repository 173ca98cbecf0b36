"""CSV and its relatives.

Arrow reads the rows while they are regular. From the first that may not be, the csv
module takes over: it is slower, but it knows line numbers and sees an unclosed quote.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from rulegen.errors import RulegenError
from rulegen.options.tables import Reading
from rulegen.table import grid
from rulegen.table.arrow import text_bytes
from rulegen.table.decoding import lines
from rulegen.table.layout import HEAD, Layout, Record, find_layout
from rulegen.table.opening import LocalFile
from rulegen.table.table import Habits, Table

# The least likely to be inside a cell comes first.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
# Arrow reads this many bytes at a time, and as many again for each _WIDE columns, as
# every column of every block costs some microseconds.
_BLOCK, _WIDE = 1 << 21, 1000


def read_delimited(
    local: LocalFile, reading: Reading, notes: list[str], batch_bytes: int | None
) -> Iterator[Table]:
    """`local` is in UTF-8."""
    csv.field_size_limit(2**31 - 1)
    skip = reading.skip_rows or 0
    file = _Delimited(local, reading.separator or _separator(local, reading), skip)
    head = list(islice(file.records(), HEAD))
    layout = find_layout(head, reading, local.name, "line")
    cells = [cell for line, row in head if line > layout.end for cell in row[:HEAD]]
    habits = Habits(file.separator, cells)

    def line_of(row: int) -> int:
        return next(islice(layout.data(file.records()), row, None))[0]

    return grid.tables(file.pieces(layout), layout, line_of, habits, notes, batch_bytes)


@dataclass(frozen=True)
class _Delimited:
    local: LocalFile
    separator: str
    skip: int

    def pieces(self, layout: Layout) -> Iterator[Any]:
        done = 0
        for piece in self._by_arrow(layout):
            if piece is None:
                rest = islice(layout.data(self.records()), done, None)
                yield from grid.pieces_of(rest, len(layout.header))
                return
            done += piece.num_rows
            yield piece

    def records(self) -> Iterator[Record]:
        taken: list[str] = []

        def feed() -> Iterator[str]:
            for text in islice(lines(self.local), self.skip, None):
                taken.append(text)
                yield text

        line = self.skip
        for cells in csv.reader(feed(), delimiter=self.separator):
            if len(taken) > 1 or '"' in taken[0]:
                cells = self._checked(cells, taken, line + 1)
            line += len(taken)
            taken.clear()
            yield line, cells

    def _checked(self, cells: list[str], taken: list[str], line: int) -> list[str]:
        """The cells of a record that has quotes."""
        read = partial(csv.reader, delimiter=self.separator, skipinitialspace=True)
        if any(cell[:1] == " " and cell.lstrip(" ")[:1] == '"' for cell in cells):
            cells = next(read(taken))
        if any("\n" in cell or "\r" in cell for cell in cells):
            try:
                next(read(taken, strict=True))
            except csv.Error:
                raise RulegenError(
                    f"{self.local.name}, line {line}: a quote opens here and does not "
                    'close at the end of a cell. Close it; inside a cell, write it as "".'
                ) from None
        return cells

    def _by_arrow(self, layout: Layout) -> Iterator[Any | None]:
        """Tables of text, then None if the rest needs more care."""
        schema = grid.schema(len(layout.header))
        try:
            with pa.OSFile(self.local.path) as file:
                reader = pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        column_names=schema.names,
                        skip_rows=layout.end,
                        block_size=_BLOCK * (1 + len(schema) // _WIDE),
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.separator, newlines_in_values=True
                    ),
                    pyarrow.csv.ConvertOptions(column_types=schema),
                )
                for batch in reader:
                    regular = all(map(_is_regular, batch.columns))
                    yield pa.Table.from_batches([batch]) if regular else None
        except pa.ArrowInvalid:
            yield None


def _is_regular(column: Any) -> bool:
    """No cell holds a line break, and none a quote that spaces kept from opening."""
    text = text_bytes(column)
    return not (b"\n" in text or b"\r" in text or (b'"' in text and b' "' in text))


def _separator(local: LocalFile, reading: Reading) -> str:
    """The mark that makes the best table of the first lines."""
    skip = reading.skip_rows or 0
    head = list(islice(lines(local), skip, skip + HEAD))
    marks = [m for m in _SEPARATORS if m == "," or any(m in line for line in head)]
    if len(marks) == 1:
        return ","
    return max(marks, key=lambda mark: _merit(head, mark, reading.names))


def _merit(
    head: list[str], mark: str, names: Sequence[str] | None
) -> tuple[float, ...]:
    """Each figure breaks the ties of those before it."""
    rows = list(filter(None, csv.reader(head, delimiter=mark, skipinitialspace=True)))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    cells = [cell for row in rows for cell in row[:HEAD]]
    n_named = len(names or ())
    n_fitting = sum(len(row) >= n_named and not any(row[n_named:]) for row in rows)
    return (
        n_named > 0 and 2 * n_fitting > len(rows),
        # A separator splits the header too, unlike a decimal comma.
        widths.total() / len(rows),
        # A mark inside quotes would part them.
        -sum(cell.count('"') % 2 for cell in cells),
        max(widths.values(), default=0),
        sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells),
    )
