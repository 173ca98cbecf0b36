"""The cells of one column, whatever table they came from."""

from __future__ import annotations

import datetime
import decimal
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.tree.dates import to_units

# Whole numbers up to this size are exact as float64.
EXACT = 2**53
DAY = 86_400_000_000  # microseconds

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Numbers:
    """Integers, or floats with NaN for missing."""

    values: NDArray[Any]
    # Whole values are to come back as ints, although a gap may have made them floats.
    as_integers: bool = False

    def take(self, rows: Mask) -> Numbers:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Instants:
    """Microseconds since 1970-01-01 UTC, with NaN for missing."""

    values: Floats
    # The source named a time zone or an offset.
    zoned: bool = False

    def take(self, rows: Mask) -> Instants:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Values:
    """Python scalars, with None for missing: row i holds `distinct[codes[i]]`.

    Every entry of `distinct` is on some row. Cleaning can leave two entries equal.
    """

    codes: NDArray[Any]
    distinct: list[Any]
    # The source has them as categories, so integers among them are no quantities.
    declared: bool = False

    def take(self, rows: Mask) -> Values:
        codes, used = compact(self.codes[rows], len(self.distinct))
        return Values(codes, [self.distinct[i] for i in used.tolist()], self.declared)

    def spread(self, by_entry: Sequence[Any] | NDArray[Any], dtype: Any) -> Any:
        """An array by row, from one item for each entry of `distinct`."""
        return np.asarray(by_entry, dtype=dtype).take(self.codes)


@dataclass(frozen=True)
class Text:
    """A file's cells as typed, not yet read as anything.

    `distinct` is an Arrow string array, so that a million different numbers are parsed
    without becoming Python strings. An empty cell is "".
    """

    codes: NDArray[Any]
    distinct: Any

    def take(self, rows: Mask) -> Text:
        from rulegen.table.arrow import from_numpy

        codes, used = compact(self.codes[rows], len(self.distinct))
        return Text(codes, self.distinct.take(from_numpy(used)))


Typed = Numbers | Instants | Values
Cells = Typed | Text


@dataclass(frozen=True)
class Cleaning:
    """What reading a column took: see `Column.trim` and `Column.markers`."""

    trim: bool = False
    markers: tuple[str, ...] = ()


def compact(codes: NDArray[Any], n_codes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Renumber codes so that none is unused. Also gives the old number of each."""
    present = np.zeros(n_codes, dtype=bool)
    present[codes] = True
    used = np.flatnonzero(present)
    if len(used) == n_codes:
        return codes, used
    return (np.cumsum(present, dtype=np.int32) - 1).take(codes), used


def is_missing(cells: Typed) -> Mask:
    mask: Mask
    if isinstance(cells, Values):
        mask = cells.spread([value is None for value in cells.distinct], bool)
    else:
        mask = np.isnan(cells.values)
    return mask


def from_array(array: NDArray[Any]) -> Typed:
    """One column held by NumPy."""
    if np.ma.isMaskedArray(array):
        return from_objects(array.tolist())
    match array.dtype.kind:
        case "f":
            return Numbers(array)
        case "i" | "u":
            return Numbers(array, as_integers=True)
        case "b":
            codes, used = compact(array.astype(np.uint8), 2)
            return Values(codes, [bool(code) for code in used])
        case "M":
            micros = array.astype("datetime64[us]").view(np.int64)
            return Instants(np.where(np.isnat(array), np.nan, micros))
        case "m":
            return from_objects(array.astype("timedelta64[us]").tolist())
        case "U" if few := _few_strings(array):
            return few
        case "O" if strings := _factorized(array):
            return strings
    return from_objects(array.tolist())


def _few_strings(array: NDArray[Any]) -> Values | None:
    """Labels, typically. Comparing with each is quicker than making Python strings."""
    distinct = np.unique(array[:1000]).tolist()
    if len(distinct) > 8:
        return None
    codes = np.full(len(array), -1, np.int8)
    for code, value in enumerate(distinct):
        codes += (array == value).view(np.int8) * np.int8(code + 1)
    return None if (codes < 0).any() else Values(codes, distinct)


def _factorized(array: NDArray[Any]) -> Values | None:
    """Text with gaps, by pandas' own hash table where pandas is loaded anyway."""
    pandas = sys.modules.get("pandas")
    if pandas is None or pandas.api.types.infer_dtype(array) != "string":
        return None
    codes, found = pandas.factorize(array)
    distinct = list(map(plain, found))
    if (codes < 0).any():
        distinct.append(None)
    return Values(codes % len(distinct), distinct)


def from_objects(objects: Iterable[Any]) -> Typed:
    """One column of Python objects."""
    items = list(objects)
    types = set(map(type, items))
    if types <= {float, np.float64, np.float32, type(None)}:
        return Numbers(np.array(items, dtype=np.float64))
    if not types <= {str, int, type(None)}:
        items = list(map(plain, items))
        types = set(map(type, items))
    # True equals 1 and 1.0 as a key, so a column that mixes them is keyed by type too.
    mixed = bool in types and not types.isdisjoint((int, float))
    keys = list(zip(items, map(type, items), strict=True)) if mixed else items
    places = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    codes = np.fromiter(map(places.__getitem__, keys), np.int32, len(keys))
    return Values(codes, [key[0] for key in places] if mixed else list(places))


@dataclass(frozen=True)
class Unusable:
    """Stands for a value that no column kind holds, such as a list."""

    type_name: str

    def __repr__(self) -> str:
        return f"a value of type {self.type_name}"


def plain(value: Any) -> Any:
    """The value as None or a built-in str, bool, int, float, date or datetime."""
    if value is None or type(value) in (str, bool, int):
        return value
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else float(value)
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64):
        return plain(value.astype("datetime64[us]").item())
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, decimal.Decimal):
        return None if value.is_nan() else float(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    return value if isinstance(value, datetime.date) else Unusable(type(value).__name__)


def microseconds(moment: datetime.date) -> float:
    return to_units(moment, "timestamp")


def as_values(cells: Numbers) -> Values:
    """Numbers by their distinct values."""
    distinct, codes = np.unique(cells.values, return_inverse=True)
    return Values(codes, [plain(value) for value in distinct.tolist()])


def whole(value: Any) -> Any:
    """1.0 as 1; any other value as it is."""
    return int(value) if type(value) is float and value.is_integer() else value


def spell(value: Any) -> str:
    """A value as a file would hold it."""
    if value is None:
        return ""
    return str(whole(value) if type(value) is float and abs(value) < EXACT else value)


def read_float(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return None if math.isnan(value) else value


def read_iso(text: str) -> datetime.datetime | None:
    """An ISO 8601 date or timestamp."""
    try:
        return datetime.datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None


def sentinels(markers: Iterable[str]) -> dict[float, str]:
    """The markers, such as -999, that also stand for a number, by that number."""
    return {n: marker for marker in markers if (n := read_float(marker)) is not None}
