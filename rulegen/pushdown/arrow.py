"""Arrow tables that an engine returns, as tables and arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rulegen.pushdown.source import Source, Storage
from rulegen.table.arrow import to_numpy
from rulegen.table.frames import from_arrow
from rulegen.table.table import Table, row_place

_TYPES: dict[Storage, Any] = {
    "double": pa.float64(),
    "integer": pa.int64(),
    "text": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.timestamp("us"),
    "timestamp": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
}


def numbered(parts: Iterable[Any], source: Source) -> Iterator[Table]:
    """Each part as a table whose messages count rows from the start of the first."""
    start = 0
    for part in parts:
        table = from_arrow(part, source.reading.names, source.title)
        yield replace(table, place=partial(row_place, start=start))
        start += table.n_rows


def restored(values: Any, storage: Storage) -> Any:
    """The result of `Store.value`, in the type that the column had."""
    return values.cast(_TYPES[storage])


def integers(table: Any) -> Any:
    """A table of integers without nulls, as a matrix."""
    return np.column_stack([to_numpy(c.cast(pa.int64())) for c in table.columns])
