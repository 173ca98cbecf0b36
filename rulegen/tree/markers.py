"""The text that files use for a missing value."""

import re
from collections.abc import Iterable

# Missing in any column.
MARKERS = frozenset(
    {"?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT"}
    | {"null", "Null", "NULL", "(null)", "\\N"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?"}
)
# Missing among numbers, dates and booleans. Among text, the added ones are categories.
VALUE_MARKERS = MARKERS | frozenset(
    {"None", "none", "NONE", "nil", "na", "n.a.", "N.A.", "NAN", "-nan", "missing"}
    | {"-", "--", "–", "—", ".", "/", "无", "空", "缺失"}
)

_CODE = re.compile("[A-Z]{2}|APAC|APJ|EMEA|LATAM|ROW")


def markers_beside(categories: Iterable[object]) -> frozenset[str]:
    """The markers of a column of categories.

    `NA` is Namibia or North America when the others are mostly such codes too.
    """
    others = [value for value in categories if value not in MARKERS]
    if not all(isinstance(value, str) for value in others):
        return VALUE_MARKERS
    codes = sum(_CODE.fullmatch(str(value)) is not None for value in others)
    return MARKERS - {"NA"} if 2 * codes > len(others) else MARKERS
