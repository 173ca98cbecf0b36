"""Dates and timestamps as people write them."""

import re
from collections.abc import Sequence
from datetime import date, datetime

_MONTH_NAMES = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"]
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for length in (3, 4, None)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+\-Z]*)?", re.ASCII)
_TIME = r"""
    (?:(?:T|,?\ +) (?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)
       (?:\s?(?P<half>[AP]M))? (?:\ ?(?:UTC|GMT|Z)? (?P<offset>[+-]\d\d(?::?\d\d)?)?) )?
"""
# Each form names its three fields a, b and c, and has the orders that they can be in.
_FORMS = tuple(
    (re.compile(form + _TIME, re.VERBOSE | re.IGNORECASE | re.ASCII), orders)
    for form, orders in (
        (r"(?P<a>\d{4})(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<c>\d\d?)", ("ymd",)),
        (r"(?P<a>\d{4})年(?P<b>\d\d?)月(?P<c>\d\d?)日", ("ymd",)),
        (r"(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<c>\d{4})", ("dmy", "mdy")),
        (r"(?P<a>\d\d)(?P<s>[-/.])(?P<b>\d\d)(?P=s)(?P<c>\d\d)", ("dmy", "mdy", "ymd")),
        (r"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<c>\d\d)", ("dmy", "mdy")),
        (r"(?P<a>\d\d?)[-\ ](?P<b>[a-z]{3,9})\.?,?[-\ ](?P<c>\d{4}|\d\d)", ("dmy",)),
        (r"(?P<a>[a-z]{3,9})\.?\ (?P<b>\d\d?),?\ (?P<c>\d{4})", ("mdy",)),
    )
)
ORDERS = ("dmy", "mdy", "ymd")


def iso(text: str) -> datetime | None:
    """An ISO 8601 date or timestamp."""
    try:
        return datetime.fromisoformat(text) if _ISO.fullmatch(text) else None
    except ValueError:
        return None


def formatted(text: str, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return None


def readings(text: str, date_format: str | None) -> Sequence[datetime | None]:
    """What a trimmed cell means under each of `ORDERS`."""
    if date_format and (moment := formatted(text, date_format)):
        return [moment] * len(ORDERS)
    if moment := iso(text):
        return [moment] * len(ORDERS)
    for pattern, orders in _FORMS:
        if parts := pattern.fullmatch(text):
            if len(orders) == 1:
                return [_moment(parts, orders[0])] * len(ORDERS)
            allowed = {_order(date_format)} if date_format else ORDERS
            return [
                _moment(parts, order) if order in orders and order in allowed else None
                for order in ORDERS
            ]
    return [None] * len(ORDERS)


def format_for(text: str, order: str) -> str:
    """The `date_format` that reads this cell's date in this order."""
    _, mark, _, _, c = re.split(r"(\D)", text)[:5]
    year = "%Y" if len(c) == 4 else "%y"
    return mark.join(year if field == "y" else f"%{field}" for field in order)


def _order(date_format: str) -> str:
    """A format also settles the order in columns that add a time or use other marks."""
    return "".join(re.findall("%([dmyY])", date_format)).lower()


def _moment(parts: re.Match[str], order: str) -> datetime | None:
    fields = dict(zip(order, parts.group("a", "b", "c"), strict=True))
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    try:
        month = int(_MONTHS.get(fields["m"].lower(), fields["m"]))
        day = date(year, month, int(fields["d"]))
        time = f"{hour:02}:{parts['rest'] or '00'}{parts['offset'] or ''}"
        return datetime.fromisoformat(f"{day}T{time}")
    except ValueError:
        return None
