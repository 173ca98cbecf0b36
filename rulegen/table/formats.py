"""Which reader a file gets. Its first bytes decide, so standard input needs no option."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from rulegen.options.tables import Reading
from rulegen.table.decoding import as_utf8
from rulegen.table.delimited import read_delimited
from rulegen.table.frames import from_arrow
from rulegen.table.jsonlines import read_json_lines
from rulegen.table.opening import LocalFile, explained, unpacked
from rulegen.table.table import Table, row_place
from rulegen.table.totals import without_totals

PARQUET = b"PAR1\x15"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# An object that opens the file, or that is all of one of its first lines.
_JSON = re.compile(rb'\A(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]|\n\{"[^\t\n]*\}\r?\n')


def read_file(
    source: Any, reading: Reading, batch_bytes: int | None = None
) -> Iterator[Table]:
    """The file as one table, or as one or more of about `batch_bytes` each."""
    local = unpacked(source)
    read = partial(_read, local, reading, batch_bytes)
    with explained(local.name):
        for table in without_totals(read(), read):
            if batch_bytes:
                table.habits.reread = read
            yield table


def _read(
    local: LocalFile, reading: Reading, batch_bytes: int | None
) -> Iterator[Table]:
    start = local.start()
    if start.startswith(WORKBOOKS):
        from rulegen.table.workbook import read_workbook

        return read_workbook(local, reading, batch_bytes)
    if start.startswith(PARQUET):
        return _read_parquet(local, reading, batch_bytes)
    local, notes = as_utf8(local, reading.encoding)
    if _JSON.search(local.start(4096)):
        return read_json_lines(local, notes, batch_bytes)
    return read_delimited(local, reading, notes, batch_bytes)


def _read_parquet(
    local: LocalFile, reading: Reading, batch_bytes: int | None
) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(local.path) as file:
        if batch_bytes is None or not file.metadata.num_rows:
            yield from_arrow(file.read(), reading.names, local.name)
            return
        start, size = 0, 1 + batch_bytes // (8 * file.metadata.num_columns)
        for batch in file.iter_batches(size):
            arrow = pa.Table.from_batches([batch])
            table = from_arrow(arrow, reading.names, local.name)
            yield replace(table, place=partial(row_place, start=start))
            start += table.n_rows
