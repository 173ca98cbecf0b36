"""Finding the table among the rows of a text file or a sheet: its header and its width."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rulegen.errors import RulegenError
from rulegen.options.tables import Reading
from rulegen.table.table import counted, loosely, quoted
from rulegen.tree.limits import MAX_COLUMNS

# A row's cells, with the number of the line that it ends on.
Record = tuple[int, list[str]]
# The layout is taken from this many first rows.
HEAD = 200


@dataclass(frozen=True)
class Layout:
    source: str
    # What the source calls a row: "line" or "row".
    unit: str
    # As the header has them, padding and all; "" for a column that it does not name.
    header: tuple[str, ...]
    # The line that the header ends on. The data follows.
    end: int
    notes: tuple[str, ...] = ()

    def data(self, records: Iterable[Record]) -> Iterator[Record]:
        """The rows below the header, each as wide as it, without empty lines."""
        width = len(self.header)
        named = max(
            (i + 1 for i, name in enumerate(self.header) if name.strip()), default=0
        )
        for line, cells in records:
            if line <= self.end or not cells:
                continue
            if len(cells) != width:
                if not _filled(cells):
                    continue
                if len(cells) < named or _filled(cells[width:]):
                    raise RulegenError(
                        f"{self.source}, {self.unit} {line}: this row has "
                        f"{counted(len(cells), 'cell')}, and the table has "
                        f"{counted(named, 'column')}. Correct the row (a cell that "
                        "holds the separator needs quotes), or give --separator or "
                        "--skip-rows."
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells


def find_layout(
    head: Sequence[Record], reading: Reading, source: str, unit: str
) -> Layout:
    """`head` holds the first records after `skip_rows`."""
    rows = [record for record in head if _filled(record[1])]
    if not rows:
        raise RulegenError(
            f"{source} is empty."
            if not reading.skip_rows
            else f"{source} has nothing below the {reading.skip_rows} lines that --skip-rows names."
        )
    # Counted from the end, so that a tie goes to the data and not to a title.
    ((width, _),) = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)
    if width > MAX_COLUMNS:
        raise RulegenError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}."
        )
    if reading.names is not None:
        return _given(rows, width, reading, source, unit)
    first = 0
    if reading.skip_rows is None:
        fullest = max(_filled(cells) for _, cells in rows if len(cells) == width)
        gaps = {line - 1 for line, cells in head if not _filled(cells)}
        while first + 1 < len(rows) and _is_title(rows[first], fullest, gaps):
            first += 1
    end, header = rows[first]
    notes: tuple[str, ...] = ()
    if first:
        title = quoted(next(cell for cell in rows[0][1] if cell.strip()))
        notes = (f"The header of {source} is {unit} {end}, below {title}.",)
    # Rows may end in more separators than the header does, or in fewer.
    while len(header) > width and not header[-1].strip():
        header = header[:-1]
    if not any(_filled(cells[len(header) :]) for _, cells in rows[first:]):
        header = header + [""] * (width - len(header))
    return Layout(source, unit, tuple(header), end, notes)


def _given(
    rows: Sequence[Record], width: int, reading: Reading, source: str, unit: str
) -> Layout:
    names = tuple(map(str, reading.names or ()))
    used = width
    while used > len(names) and not any(
        _filled(cells[used - 1 : used]) for _, cells in rows
    ):
        used -= 1
    if used != len(names):
        raise RulegenError(
            f"--names has {counted(len(names), 'name')}, but {source} has "
            f"{counted(used, 'column')}."
        )
    line, cells = rows[0]
    has_header = list(map(loosely, cells[:used])) == list(map(loosely, names))
    end = line if has_header else reading.skip_rows or 0
    return Layout(source, unit, names + ("",) * (width - used), end)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_title(record: Record, fullest: int, before_gaps: set[int]) -> bool:
    """Whether a row is too empty to be the header of rows with `fullest` cells."""
    line, cells = record
    filled = _filled(cells)
    # pandas and R leave the name of their first column, the row number, empty.
    if filled == fullest or (
        filled == fullest - 1
        and not cells[0].strip()
        and filled == _filled(cells[1:fullest])
    ):
        return False
    return 2 * filled <= fullest or line in before_gaps or cells[0].startswith("# ")
