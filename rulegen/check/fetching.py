"""How to fetch a column of the user's table so that the model gets what the user meant."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulegen.check.advice import is_float32
from rulegen.emit.sql.dialects import DIALECTS
from rulegen.emit.sql.operands import YES_OR_NO
from rulegen.tree.columns import Column
from rulegen.tree.value_types import value_type


@dataclass(frozen=True)
class Fetching:
    # What to select, with {0} for the column.
    pattern: str = "{0}"
    convert: Callable[[Sequence[Any]], list[Any]] = list


def fetching(column: Column, type_name: str, dialect: str) -> Fetching:
    spec, type_name = DIALECTS[dialect], type_name.upper()
    if column.kind == "number" and is_float32(type_name, dialect):
        return Fetching(spec.numbers.to_double, _as_typed)
    # DuckDB's driver needs pytz for a timestamp with a zone.
    if (dialect, type_name) == ("duckdb", "TIMESTAMP WITH TIME ZONE"):
        return Fetching("timezone('UTC', {0})")
    # Drivers pad the one with spaces, and make an object of the other.
    if value_type(column) == "text" and re.fullmatch("CHAR|UUID", type_name):
        return Fetching(spec.strings.of_column)
    if (
        value_type(column) == "text"
        and type_name == "BOOLEAN"
        and spec.strings.yes_or_no
    ):
        words = {YES_OR_NO.get(str(word).lower()): word for word in column.categories}
        words.pop(None, None)
        return Fetching(convert=lambda cells: [words.get(cell, cell) for cell in cells])
    return Fetching()


def _as_typed(cells: Sequence[float | None]) -> list[float]:
    """The shortest decimal of each float32, which shows the rows that rounding moved."""
    decimals: list[float] = (
        np.array(cells, np.float32).astype(str).astype(float).tolist()
    )
    return decimals
