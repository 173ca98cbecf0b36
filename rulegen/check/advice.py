"""Column types in the user's table that can make its answers differ from the model's."""

import re

from rulegen.emit.sql.dialects import DIALECTS
from rulegen.emit.sql.names import quote
from rulegen.tree.columns import Column
from rulegen.tree.value_types import value_type

_TEXT = r"CHAR|TEXT|STRING|CLOB|ENUM"
_NUMERIC = r"INT|NUM|DEC|REAL|FLOAT|DOUBLE"
_ZONED = r"WITH TIME ZONE|TIMESTAMP_?L?TZ"


def is_float32(type_name: str, dialect: str) -> bool:
    pattern = DIALECTS[dialect].numbers.float32
    return pattern is not None and re.search(pattern, type_name) is not None


def advice(column: Column, type_name: str, dialect: str) -> str | None:
    """What is wrong with keeping this column as this type, and how to put it right."""
    if not (found := _fault(column, type_name.upper(), dialect)):
        return None
    fault, remedy = found
    return f"The column {column.name!r} is stored as {type_name}: {fault}. {remedy}."


def _fault(column: Column, type_name: str, dialect: str) -> tuple[str, str] | None:
    spec = DIALECTS[dialect]
    name = quote(column.name, spec)
    is_text = re.search(_TEXT, type_name) is not None
    if value_type(column) == "text":
        other = f"{_NUMERIC}|DATE|TIME"
        other += "" if spec.strings.yes_or_no else "|BOOL|BIT"
        if is_text or not re.search(other, type_name):
            return None
        return (
            "the model knows its values as text, which another type may spell "
            "differently (01 as 1)",
            "Load the column as text",
        )
    if column.kind == "number" and is_float32(type_name, dialect):
        return (
            "32 bits hold about 7 digits, so a value on or near a threshold can be "
            "rounded to its other side",
            "Load the original values into a column of 64-bit doubles",
        )
    if column.kind == "date" and re.search(_ZONED, type_name):
        return (
            "the SQL takes its day in the session's time zone, and the model in UTC",
            "Store it as a date, or set the session's time zone to UTC",
        )
    if column.kind == "timestamp" and (dialect, type_name) == ("mysql", "TIMESTAMP"):
        return (
            "the server reads it in the session's time zone, and the model means UTC",
            "Run SET time_zone = '+00:00' before the SQL",
        )
    is_timed = column.kind in ("date", "timestamp")
    if is_timed and re.search(_NUMERIC, type_name):
        wanted = "ISO 8601 text" if dialect == "sqlite" else f"a {column.kind}"
        return f"the model needs a {column.kind}, not a number", f"Store it as {wanted}"
    # Cleaning already reads text, and SQLite has no other way to hold a date.
    if (
        not is_text
        or column.trim
        or column.markers
        or (is_timed and dialect == "sqlite")
    ):
        return None
    if is_timed or column.kind == "boolean":
        return (
            f"the model needs a {column.kind}, not text",
            "Change the column's type, or convert it in a view",
        )
    cast = spec.numbers.to_double.format(f"NULLIF({name}, '')")
    return (
        "text does not compare as numbers do",
        f"Change the column's type, or score a view that has {cast} AS {name}",
    )
