"""Figures rounded for reading, and text set in columns."""

import math
import unicodedata
from collections.abc import Container, Sequence


def percent(share: float) -> str:
    """Only none is 0% and only all is 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    places = 1
    while places < 12 and round(share * 100, places) in (0, 100):
        places += 1
    return f"{share:.{places}%}"


def rounded(number: float) -> str:
    """At least four significant digits, and every digit before the point."""
    if not 1e-4 <= abs(number) < 1e15:
        return f"{number:.4g}"
    text = f"{number:,.{max(0, 3 - math.floor(math.log10(abs(number))))}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def width(text: str) -> int:
    """Columns in a fixed-width font, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def padded(text: str, columns: int, right: bool = False) -> str:
    spaces = " " * (columns - width(text))
    return spaces + text if right else text + spaces


def aligned(rows: Sequence[Sequence[str]], right: Container[int]) -> list[str]:
    """The indented lines of a table. `right` holds the columns of figures."""
    widths = [max(map(width, cells)) for cells in zip(*rows, strict=True)]
    cells = (
        [padded(c, widths[i], i in right) for i, c in enumerate(row)] for row in rows
    )
    return ["  ".join(["", *row]).rstrip() for row in cells]


def first_few(items: Sequence[str], most: int) -> str:
    return ", ".join([*items[:most], *["..."] * (len(items) > most)])
