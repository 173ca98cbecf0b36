"""Text set in columns."""

import unicodedata
from collections.abc import Container, Sequence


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
