"""Numbers as people write them: 1,234.5 or 1.234,5, $3, 12%, (40).

Each function takes an Arrow array of trimmed text.
"""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulegen.table.arrow import matching, select, to_numpy
from rulegen.table.cells import EXACT, Floats, Mask

# 1.234 is a fraction with a decimal point, and a thousand and more with a comma.
GROUPED = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_FEW = 32
_CURRENCY = "[$€£¥￥]"
_SPACES = " \u00a0\u202f\u2009"


def plain(cells: Any) -> Floats:
    """The cells that any programming language reads as a number; NaN for the rest."""
    values = np.full(len(cells), np.nan)
    found = to_numpy(pc.binary_length(cells)) > 0
    try:
        # Most columns hold nothing else, and then need no pattern. Failing is slow.
        for part in (slice(_FEW), slice(None)):
            numbers = select(cells[part], found[part]).cast(pa.float64())
    except pa.ArrowInvalid:
        found = matching(cells, _PLAIN)
        numbers = select(cells, found).cast(pa.float64())
    values[found] = to_numpy(numbers)
    return values


def shows_point(cells: Any, gaps: Mask) -> bool:
    """Whether one of the first cells has a point that cannot be grouping digits."""
    return bool((matching(cells[:_FEW], r"\.(\d\d?|\d{4,})$") & ~gaps[:_FEW]).any())


def numbers(cells: Any, decimal: str) -> Floats:
    """The cells that are numbers under this decimal mark; NaN for the rest."""
    found = matching(cells, _pattern(decimal))
    values = np.full(len(cells), np.nan)
    if not found.any():
        return values
    text = select(cells, found)
    if not to_numpy(pc.string_is_ascii(text)).all():
        text = pc.utf8_normalize(text, "NFKC")  # full-width digits
    if matching(text, rf"[^\d{decimal}-]").any():
        # Moving the exponent keeps 7.3% the float nearest to 0.073; dividing would not.
        for old, new in (
            ("[(−]", "-"),
            ("%", "e-2"),
            (rf"[^\d{decimal}eEinfINFtyTY-]", ""),
        ):
            text = pc.replace_substring_regex(text, old, new)
    values[found] = to_numpy(pc.replace_substring(text, ",", ".").cast(pa.float64()))
    return values


def codes(cells: Any) -> Mask:
    """Digits that would lose something as a number: 007, or more than a float holds."""
    found = matching(cells, r"^[+-]?(0\d+|\d{16,})$")
    if found.any():
        digits = select(cells, found)
        found[found] = matching(digits, r"^[+-]?0") | (np.abs(plain(digits)) >= EXACT)
    return found


def decimal_shown(cells: Any) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    point, comma = (~np.isnan(numbers(cells, mark)) for mark in ".,")
    proves_point, proves_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if proves_point == proves_comma else "." if proves_point else ","


@cache
def _pattern(decimal: str) -> str:
    digit = "[0-9０-９]"
    marks = ("," if decimal == "." else ".") + _SPACES + "'’"
    wholes = [f"{digit}+", *(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+" for mark in marks)]
    point = "[.．]" if decimal == "." else ","
    if decimal == ".":
        wholes.append(r"[1-9]\d?(,\d\d)+,\d{3}")  # lakhs and crores
    size = f"(({'|'.join(wholes)})({point}{digit}*)?|{point}{digit}+)"
    space, sign = f"[{_SPACES}]?", "[-+−－]?"
    amount = f"({_CURRENCY}{space}{size}|{size}({space}({_CURRENCY}|[%％]))?)"
    forms = (
        rf"{sign}({amount}|{size}[eE][+-]?\d+|(?i:inf|infinity))",
        f"{_CURRENCY}{space}{sign}{size}",
        rf"\({amount}\)",
    )
    return f"^({'|'.join(forms)})$"
