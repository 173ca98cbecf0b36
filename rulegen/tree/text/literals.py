"""Names and values as they stand in text. Each reads back as exactly what it was."""

import math
import re
from datetime import datetime
from decimal import Decimal

from rulegen.tree.columns import Column, Kind, Label
from rulegen.tree.dates import last_at_most
from rulegen.tree.text.phrases import RESERVED

# A name that needs no quotes, unless it is a reserved word.
WORD = r"[^\W\d](?:[\w.\-]*\w)?"
ESCAPES = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'"}
_ESCAPED = {character: "\\" + code for code, character in ESCAPES.items()}
_IS_WORD = re.compile(WORD).fullmatch


def quoted(text: str) -> str:
    """Text in quotes, on one line, with whatever cannot be seen spelled as an escape."""
    mark = "'" if '"' in text and "'" not in text else '"'
    if text.isprintable() and mark not in text and "\\" not in text:
        return mark + text + mark
    return mark + "".join(_visible(character, mark) for character in text) + mark


def _visible(character: str, mark: str) -> str:
    if character.isprintable() and character not in (mark, "\\"):
        return character
    code = ord(character)
    by_code = f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
    return _ESCAPED.get(character, by_code)


def plain(text: str) -> str:
    """Text that is only shown, such as a file name: in quotes only if it has to be."""
    return text if text.isprintable() else quoted(text)


def name_text(name: str) -> str:
    return name if _IS_WORD(name) and name.lower() not in RESERVED else quoted(name)


def value_text(value: Label) -> str:
    """A category or an answer. Text is always in quotes, so "1" is not the number 1."""
    if isinstance(value, str):
        return quoted(value)
    return str(value).lower() if isinstance(value, bool) else repr(value)


def point_text(units: float, kind: Kind) -> str:
    """A threshold or another value of an ordered column."""
    if kind == "number":
        digits = repr(units)
        if 1e-9 <= abs(units) < 1e-4:
            return format(Decimal(digits), "f")
        # No float is this large, so it reads back as infinity.
        return digits.removesuffix(".0").replace("inf", "1e999")
    moment = last_at_most(units, kind)
    return moment.isoformat(" ") if isinstance(moment, datetime) else moment.isoformat()


def fill_text(column: Column) -> str:
    assert column.fill is not None
    if column.is_ordered:
        return point_text(float(column.fill), column.kind)
    return value_text(column.fill)


def bound_text(threshold: float, kind: Kind) -> tuple[str, bool]:
    """A threshold, and whether it is given as the next float up, to be met strictly.

    `x < 30` and `x <= 29.999999999999996` are one test, and the first is easier to read.
    """
    text = point_text(threshold, kind)
    above = math.nextafter(threshold, math.inf)
    if kind == "number" and len(text) > 15 and math.isfinite(above):
        shorter = point_text(above, kind)
        if len(shorter) < len(text) - 8:
            return shorter, True
    return text, False
