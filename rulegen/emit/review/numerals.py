"""Figures rounded for reading."""

import math
from collections.abc import Sequence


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


def first_few(items: Sequence[str], most: int) -> str:
    return ", ".join([*items[:most], *["..."] * (len(items) > most)])
