"""Settling a training column's kind, and encoding it."""

import datetime
import math
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.options.tables import Reading
from rulegen.table.cells import (
    DAY,
    EXACT,
    Cells,
    Cleaning,
    Floats,
    Instants,
    Numbers,
    Text,
    Typed,
    Unusable,
    Values,
    as_values,
    microseconds,
    sentinels,
    spell,
    whole,
)
from rulegen.table.strays import note_if_unconverted, refuse_strays
from rulegen.table.table import Site, listed, quoted
from rulegen.tree.columns import Column, Kind

_INT64 = range(-(2**63), 2**63)


def typed(
    cells: Cells, site: Site, reading: Reading, *, categorical: bool = False
) -> tuple[Typed, Cleaning]:
    """Cells of one type. `Values` then hold only text, only booleans or only numbers."""
    if isinstance(cells, Text):
        # Late, as a table in memory has no need of Arrow.
        from rulegen.table.interpret import guess
        from rulegen.table.text import Written

        return guess(Written(cells, site, reading), categorical=categorical)
    cells, met = without_markers(cells, reading.missing)
    if isinstance(cells, Values):
        cells = _of_one_type(cells, site, categorical)
    return cells, Cleaning(markers=met)


def without_markers(
    cells: Typed, markers: Collection[str]
) -> tuple[Typed, tuple[str, ...]]:
    """The cells with these markers made missing, and the markers that were met."""
    if not markers or isinstance(cells, Instants):
        return cells, ()
    numbers = sentinels(markers)
    if isinstance(cells, Numbers):
        met = {s: marker for s, marker in numbers.items() if (cells.values == s).any()}
        if met:
            gaps = np.isin(cells.values, np.array(list(met)))
            cells = Numbers(np.where(gaps, np.nan, cells.values), cells.as_integers)
        return cells, tuple(sorted(met.values()))
    named: dict[Any, str] = {marker: marker for marker in markers}
    named.update(numbers)
    found = [None if type(v) is bool else named.get(v) for v in cells.distinct]
    distinct = [
        v if f is None else None for v, f in zip(cells.distinct, found, strict=True)
    ]
    markers_met = sorted({marker for marker in found if marker is not None})
    return replace(cells, distinct=distinct), tuple(markers_met)


def encode(
    cells: Typed, cleaning: Cleaning, site: Site, position: int, *, categorical: bool
) -> tuple[Column, NDArray[Any]]:
    """A model's column and its values, from the result of `typed`."""
    kind: Kind = "number"
    categories: Sequence[Any] = ()
    if categorical and isinstance(cells, Numbers):
        cells = as_values(cells)
    if isinstance(cells, Values):
        is_text = set(map(type, cells.distinct)) <= {str, type(None)}
        if not is_text:
            cells = _whole_categories(cells, site)
        categories, codes = ranked(cells)
        if is_text:
            _note_look_alikes(categories, site)
        values = cells.spread(np.where(codes < 0, np.nan, codes), np.float64)
        kind = "category"
        if categories and type(categories[0]) is bool:
            kind, categories = "boolean", (False, True)
            values = as_floats(cells)
    elif isinstance(cells, Instants):
        if categorical:
            raise site.error("dates cannot be categories. Convert them to text first.")
        has_times = cells.zoned or (cells.values % DAY > 0).any()
        kind = "timestamp" if has_times else "date"
        values = cells.values if has_times else cells.values / DAY
    else:
        values = cells.values
    column = Column(
        site.name,
        kind,
        position,
        tuple(categories),
        trim=cleaning.trim,
        markers=cleaning.markers,
    )
    return column, values


def ranked(cells: Values) -> tuple[list[Any], NDArray[np.int32]]:
    """The sorted values, and each distinct entry's index among them, or -1 if missing."""
    ranks: dict[Any, int] = dict.fromkeys(cells.distinct, -1)
    ranks.pop(None, -1)
    ordered = sorted(ranks)
    ranks.update(zip(ordered, count(), strict=False))
    return ordered, np.fromiter(map(ranks.get, cells.distinct, repeat(-1)), np.int32)


def as_floats(cells: Values) -> Floats:
    """Numbers and booleans. An integer too large for a float is infinite."""
    try:
        values: Floats = cells.spread(cells.distinct, np.float64)
    except OverflowError:
        huge = [v and abs(v) >= 2**1023 for v in cells.distinct]
        distinct = [
            (math.inf if v > 0 else -math.inf) if is_huge else v
            for v, is_huge in zip(cells.distinct, huge, strict=True)
        ]
        values = cells.spread(distinct, np.float64)
    return values


def as_instants(cells: Values) -> Instants:
    micros = [None if v is None else microseconds(v) for v in cells.distinct]
    zoned = any(getattr(value, "tzinfo", None) for value in cells.distinct)
    return Instants(cells.spread(micros, np.float64), zoned)


def require(
    cells: Values, site: Site, test: Callable[[Any], bool], problem: str
) -> None:
    """Refuse the first row whose value is present and fails the test."""
    failed = [value is not None and not test(value) for value in cells.distinct]
    if any(failed):
        rows = cells.spread(failed, bool)
        value = cells.distinct[cells.codes[rows.argmax()]]
        raise site.error(f"{quoted(value)} {problem}", rows)


def _of_one_type(cells: Values, site: Site, categorical: bool) -> Typed:
    types = set(map(type, cells.distinct)) - {type(None)}
    if types == {str}:
        if not categorical and not cells.declared:
            note_if_unconverted(cells, site)
        return cells
    if types == {bool} or (types == {int} and (categorical or cells.declared)):
        return cells
    if types == {int} and all(v is not None and v in _INT64 for v in cells.distinct):
        return Numbers(cells.spread(cells.distinct, np.int64), as_integers=True)
    if types <= {int, float, bool}:
        values = as_floats(cells)
        return Numbers(values, float not in types and not (abs(values) > EXACT).any())
    require(
        cells,
        site,
        lambda value: not isinstance(value, Unusable),
        "cannot be learnt from. The argument must be a string, a number, a boolean or "
        "a date: convert the column or leave it out with ignore.",
    )
    if all(issubclass(kind, datetime.date) for kind in types):
        return as_instants(cells)
    if not categorical:
        present = np.array([value is not None for value in cells.distinct])
        for kinds, noun in ((int | float, "number"), (datetime.date, "date")):
            good = np.array([isinstance(value, kinds) for value in cells.distinct])
            strays = present & ~good
            cell = cells.distinct.__getitem__
            refuse_strays(site, cells.codes, good, strays, cell, noun)
    site.note("mixes types, so every value is read as text. Generated code takes text.")
    return Values(cells.codes, [v if v is None else spell(v) for v in cells.distinct])


def _whole_categories(cells: Values, site: Site) -> Values:
    cells = Values(cells.codes, list(map(whole, cells.distinct)))
    require(
        cells,
        site,
        lambda value: isinstance(value, int) and value in _INT64,
        "cannot be a category, which is text or a 64-bit whole number. Convert the "
        "column to text.",
    )
    return cells


def _note_look_alikes(categories: Sequence[str], site: Site) -> None:
    # NFKC joins a letter to its accent, and makes full-width letters plain.
    normal = [unicodedata.normalize("NFKC", text) for text in categories]
    trimmed = map(str.strip, map(str.casefold, normal))
    keys = list(map(str.removesuffix, trimmed, repeat(".")))
    if len(set(keys)) == len(keys):
        return
    spellings: dict[str, list[str]] = {}
    for key, category in zip(keys, categories, strict=True):
        spellings.setdefault(key, []).append(category)
    alike = [group for group in spellings.values() if len(group) > 1]
    more = f"; and {len(alike) - 3:,} more" if len(alike) > 3 else ""
    site.note(
        "has categories that differ only in case, spaces, a last period or Unicode "
        f"form, kept apart: {'; '.join(map(_told_apart, alike[:3]))}{more}."
    )


def _told_apart(spellings: Sequence[str]) -> str:
    """An accent that is a character of its own is shown by its number."""
    return listed(
        [
            "".join(ascii(c)[1:-1] if unicodedata.combining(c) else c for c in spelling)
            for spelling in spellings
        ]
    )
