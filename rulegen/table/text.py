"""Reading a file's text as numbers, dates, booleans or categories.

All work is done once for each distinct cell, and plain numbers never leave Arrow.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulegen.options.tables import Reading
from rulegen.table import datetext, numerals
from rulegen.table.arrow import from_numpy, to_numpy
from rulegen.table.cells import (
    Cleaning,
    Floats,
    Instants,
    Mask,
    Numbers,
    Text,
    Values,
    microseconds,
)
from rulegen.table.table import Site, quoted
from rulegen.tree.markers import VALUE_MARKERS

_BLANKS = " \t\u00a0\u3000"
# A column is given up as numbers or dates when none of this many first cells is one.
_TRIAL = 200


@dataclass(frozen=True)
class Parsed:
    """A column read as numbers or dates: for each distinct cell, its value or NaN."""

    values: Floats
    # The cells that are neither such a value nor missing.
    strays: Mask
    zoned: bool = False
    # What to tell the user if this reading is the one taken.
    remark: str = ""


class Written:
    """One column of a file, and its possible readings."""

    def __init__(
        self, text: Text, site: Site, reading: Reading, markers: Collection[str] = ()
    ) -> None:
        self.codes = text.codes
        self.site = site
        self.reading = reading
        # Markers that the user or the model names, which hold in a column of any kind.
        self.named_markers = frozenset((*reading.missing, *markers))
        self._raw = text.distinct
        self._trimmed = pc.utf8_trim(text.distinct, _BLANKS)
        self._plain = self._matching(numerals.PLAIN)

    @cached_property
    def cells(self) -> list[str]:
        """Every distinct cell, as typed."""
        return list(self._raw.to_pylist())

    @cached_property
    def counts(self) -> Any:
        return np.bincount(self.codes, minlength=len(self._raw))

    @cached_property
    def blanks(self) -> Mask:
        """The distinct cells that are missing in a column of numbers, dates or booleans."""
        usual = () if self.reading.keep_markers else VALUE_MARKERS
        markers = {"", *usual, *self.named_markers}
        blanks = np.zeros(len(self._raw), dtype=bool)
        blanks[[i for i, cell in self._unplain.items() if cell in markers]] = True
        for marker in self.named_markers:
            if (value := numerals.number(marker, ".")) is not None:
                blanks |= self._plain_values == value
        return blanks

    @cached_property
    def words(self) -> dict[int, str]:
        """The trimmed cells that are neither missing nor plain numbers, by index."""
        blanks = self.blanks.tolist()
        return {i: cell for i, cell in self._unplain.items() if not blanks[i]}

    @property
    def has_plain_numbers(self) -> bool:
        return bool((self._plain & ~self.blanks).any())

    def cell(self, index: int) -> str:
        return str(self._raw[int(index)].as_py())

    def rows(self, entries: Mask) -> Mask:
        return entries.take(self.codes)

    def cleaning(self) -> Cleaning:
        """What it takes to see the gaps in a column of numbers, dates or booleans."""
        gaps = self._raw.filter(from_numpy(self.blanks)).to_pylist()
        markers = {cell.strip(" ") for cell in gaps if cell}
        trim = any(cell != cell.strip(" ") for cell in gaps)
        return Cleaning(trim, tuple(sorted(markers)))

    def booleans(self, true: Collection[str], false: Collection[str]) -> Values:
        """Cells that are neither word stay text."""
        meanings = dict.fromkeys(true, True) | dict.fromkeys(false, False)
        return Values(
            self.codes,
            [
                None if blank else meanings.get(cell.strip(_BLANKS).lower(), cell)
                for cell, blank in zip(self.cells, self.blanks.tolist(), strict=True)
            ],
        )

    def numbers(self, *, thorough: bool = False) -> Parsed:
        """Unless `thorough`, what starts as a column of words is not read to its end."""
        words = self.words
        trial = list(words.values())[:_TRIAL]
        if not thorough and all(
            numerals.number(cell, mark) is None for cell in trial for mark in ".,"
        ):
            words = {}
        given = self.reading.decimal
        if given or not (words or self._matching(numerals.GROUPED).any()):
            return self._numbers(words, given or ".")
        point, comma = self._numbers(words, "."), self._numbers(words, ",")
        if point.strays.sum() != comma.strays.sum():
            return min(point, comma, key=lambda parsed: int(parsed.strays.sum()))
        differ = np.abs(point.values - comma.values) > 0
        if not differ.any() or point.strays.sum() > differ.sum():
            return point
        return comma if self._settle_decimal(point, comma, differ) == "," else point

    def as_numbers(self, parsed: Parsed) -> Numbers:
        return Numbers(parsed.values.take(self.codes), as_integers=True)

    def as_instants(self, parsed: Parsed) -> Instants:
        return Instants(parsed.values.take(self.codes), parsed.zoned)

    def instants(self, *, thorough: bool = False) -> Parsed:
        date_format = self.reading.date_format
        cells = self.words
        if date_format and self.has_plain_numbers:  # such as 20240301
            present = np.flatnonzero(~self.blanks).tolist()
            cells = {i: self.cells[i].strip(_BLANKS) for i in present}
        trial = list(cells.values())[:_TRIAL]
        if not thorough and not any(
            any(datetext.readings(cell, date_format)) for cell in trial
        ):
            cells = {}
        by_order = np.full((len(self._raw), len(datetext.ORDERS)), np.nan)
        zoned = False
        for index, cell in cells.items():
            moments = datetext.readings(cell, date_format)
            if (first := moments[0]) is not None and first is moments[-1]:
                by_order[index] = microseconds(first)
            else:
                by_order[index] = [microseconds(m) if m else np.nan for m in moments]
            zoned = zoned or any(m and m.tzinfo for m in moments)
        order, remark = self._settle_order(by_order)
        values = by_order[:, order]
        return Parsed(values, np.isnan(values) & ~self.blanks, zoned, remark)

    def _matching(self, pattern: str) -> Mask:
        return to_numpy(pc.match_substring_regex(self._trimmed, pattern))

    @cached_property
    def _unplain(self) -> dict[int, str]:
        places = np.flatnonzero(~self._plain)
        cells = self._trimmed.take(from_numpy(places)).to_pylist()
        return dict(zip(places.tolist(), cells, strict=True))

    @cached_property
    def _plain_values(self) -> Floats:
        values = np.full(len(self._raw), np.nan)
        plain = self._trimmed.filter(from_numpy(self._plain))
        values[self._plain] = to_numpy(plain.cast(pa.float64()))
        return values

    def _numbers(self, words: dict[int, str], decimal: str) -> Parsed:
        values = self._plain_values.copy()
        if decimal == ",":
            values[self._matching(r"\.")] = np.nan
            grouped = np.flatnonzero(self._matching(numerals.GROUPED)).tolist()
            words = words | {i: self._trimmed[i].as_py() for i in grouped}
        remark = ""
        for index, cell in words.items():
            value = numerals.number(cell, decimal)
            if value is not None:
                values[index] = value
                if not remark and not re.fullmatch(r"[\w+-]+", cell):
                    remark = f"is read as numbers: {quoted(cell)} is {value:.15g}."
        values[self.blanks] = np.nan
        return Parsed(values, np.isnan(values) & ~self.blanks, remark=remark)

    def _settle_decimal(self, point: Parsed, comma: Parsed, differ: Mask) -> str:
        """The decimal mark of a column that reads both ways, from the rest of the file."""
        habits = self.site.table.habits
        first = int(differ.argmax())
        cell = self.cell(first)
        if habits.decimal:
            return habits.decimal
        if habits.separator == "," or (habits.separator != ";" and "," not in cell):
            return "."
        raise self.site.error(
            f"{quoted(cell)} is {point.values[first]:g} with a decimal point and "
            f"{comma.values[first]:g} with a decimal comma, and nothing in the file "
            "says which. Give --decimal . or --decimal ,",
            self.rows(differ),
        )

    def _settle_order(self, by_order: Floats) -> tuple[int, str]:
        """The index in `ORDERS` that reads the most cells, which must leave no doubt."""
        orders = self.site.table.habits.date_orders
        if self.site.name in orders:
            return datetext.ORDERS.index(orders[self.site.name]), ""
        read = (~np.isnan(by_order)).sum(axis=0)
        best, *rivals = np.flatnonzero(read == read.max()).tolist()
        if 2 * read[best] <= (~self.blanks).sum():
            return best, ""
        for rival in rivals:
            differ = np.abs(by_order[:, best] - by_order[:, rival]) > 0
            if differ.any():
                cell = self.cell(int(differ.argmax())).strip(_BLANKS)
                one, other = (
                    datetext.format_for(cell, datetext.ORDERS[i]) for i in (best, rival)
                )
                raise self.site.error(
                    f"{quoted(cell)} is ambiguous, and no cell shows whether the day "
                    f"or the month comes first. Give --date-format {one} or "
                    f"--date-format {other}",
                    self.rows(differ),
                )
        if rivals:
            return best, ""
        order = orders[self.site.name] = datetext.ORDERS[best]
        first = {"d": "day", "m": "month", "y": "year"}[order[0]]
        return best, f"is read as dates with the {first} first."
