"""Figures rounded for reading. Thresholds and answers are never rounded."""

import math
import unicodedata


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
