"""Numbers as people write them: 1,234.5 or 1.234,5, $3, 12%, (40)."""

import re
from collections.abc import Iterable
from functools import cache

# What needs no interpretation. A leading zero marks a code, such as 007, and so do more
# whole digits than a float holds.
PLAIN = r"^[+-]?(((0|[1-9]\d{0,14})(\.\d*)?|\d*\.\d+)([eE][+-]?\d+)?|[1-9]\d*\.\d+)$"
# 1.234 may be a thousand and more; nothing else that is plain reads two ways.
GROUPED = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

_CODE = re.compile(r"[+-]?0\d+|[+-]?\d{16,}")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_CURRENCY = "[$€£¥￥]"
_SPACES = " \u00a0\u202f\u2009"
# Full-width digits and the minus sign U+2212, as ASCII.
_ASCII = str.maketrans("０１２３４５６７８９．－＋％−’", "0123456789.-+%-'")


@cache
def _pattern(decimal: str) -> re.Pattern[str]:
    group = ("," if decimal == "." else ".") + _SPACES + "'"
    point = re.escape(decimal)
    return re.compile(
        rf"""(?P<open>\()? (?P<sign>[+-])? (?:{_CURRENCY}[{_SPACES}]?(?P<inner>-)?)?
        (?=\d|{point}\d)
        (?P<whole> \d* | [1-9]\d{{0,2}} (?P<mark>[{group}]) \d{{3}} (?:(?P=mark)\d{{3}})*
                   | [1-9]\d? (?:[{group[0]}]\d\d)+ [{group[0]}]\d{{3}} (?!,) )
        (?:{point}(?P<fraction>\d*))? (?:[eE](?P<exponent>[+-]?\d{{1,4}}))?
        (?:[{_SPACES}]?(?:(?P<percent>%)|{_CURRENCY}))? (?(open)\))""",
        re.VERBOSE | re.ASCII,
    )


def number(text: str, decimal: str) -> float | None:
    """The value of a trimmed cell under this decimal mark, or None if it has none."""
    parts = _pattern(decimal).fullmatch(text.translate(_ASCII))
    if parts is None:
        return float(text) if _INFINITY.fullmatch(text) else None
    sign = "-" if parts["open"] or parts["inner"] else parts["sign"] or ""
    digits = "".join(filter(str.isdigit, parts["whole"]))
    # Moving the exponent keeps 7.3% the float nearest to 0.073; dividing would not.
    exponent = int(parts["exponent"] or 0) - 2 * bool(parts["percent"])
    return float(f"{sign}0{digits}.{parts['fraction'] or 0}e{exponent}")


def is_code(text: str) -> bool:
    """Whether these digits would lose something as a number."""
    return _CODE.fullmatch(text) is not None and (
        text.lstrip("+-")[0] == "0" or len(text) > 17 or abs(int(text)) > 2**53
    )


def decimal_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    proven = set()
    for cell in set(cells):
        if "," in cell or "." in cell:
            marks = [mark for mark in ".," if number(cell.strip(), mark) is not None]
            proven.update(marks if len(marks) == 1 else ())
    return proven.pop() if len(proven) == 1 else None
