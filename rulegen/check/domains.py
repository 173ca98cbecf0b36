"""The values of a column that can reach a node, and the telling ones among them."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from typing import Any

from rulegen.tree.columns import Category, Column
from rulegen.tree.dates import last_at_most, to_units
from rulegen.tree.nodes import CategorySplit, Split, ThresholdSplit
from rulegen.tree.value_types import sentinels, value_type

_UNNAMED = 10


@dataclass(frozen=True)
class _Choices:
    """The categories, unseen values and None that can reach a node."""

    values: tuple[Category | None, ...]

    def example(self) -> object:
        return self.values[0]

    def edges(self, split: Split) -> list[Any]:
        """Of values that the split does not name, all go one way and a few will do."""
        assert isinstance(split, CategorySplit)
        named = {value for group in split.groups for value in group}
        others = [value for value in self.values if value not in named]
        # Unseen values and None come last.
        return [value for value in self.values if value in named] + others[-_UNNAMED:]

    def divide(self, split: Split) -> list["Domain"]:
        assert isinstance(split, CategorySplit)
        branches: dict[Category | None, int] = {None: split.missing}
        branches |= {v: i for i, group in enumerate(split.groups) for v in group}
        parts: list[list[Category | None]] = [[] for _ in split.groups]
        for value in self.values:
            parts[branches.get(value, split.unseen)].append(value)
        return [_Choices(tuple(part)) for part in parts]


@dataclass(frozen=True)
class _Range:
    """The values in (low, high], and perhaps None, that can reach a node."""

    column: Column
    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    def example(self) -> object:
        return next(iter(self._around(self._ends())), None)

    def edges(self, split: Split) -> list[Any]:
        cuts = [split.threshold] if isinstance(split, ThresholdSplit) else []
        near = self._around(cuts)
        return (near or self._around(self._ends())[:1]) + [None] * self.missing

    def divide(self, split: Split) -> list["Domain"]:
        cut = split.threshold if isinstance(split, ThresholdSplit) else math.inf
        missing = [self.missing and split.missing == branch for branch in (0, 1)]
        return [
            replace(self, high=min(self.high, cut), missing=missing[0]),
            replace(self, low=max(self.low, cut), missing=missing[1]),
        ]

    def _ends(self) -> list[float]:
        return [end for end in (self.high, self.low) if math.isfinite(end)] or [0.0]

    def _around(self, points: list[float]) -> list[Any]:
        """Those of the points and their neighbours that are in range, as raw values."""
        return [
            value
            for point in points
            for value, units in _neighbourhood(point, self.column)
            if self.low < units <= self.high and math.isfinite(units)
        ]


Domain = _Choices | _Range


def _neighbourhood(point: float, column: Column) -> list[tuple[object, float]]:
    """The last value at most `point` and one either side of it, each with its units."""
    kind = column.kind
    if kind == "number":
        beside = [math.nextafter(point, way) for way in (-math.inf, math.inf)]
        return [(number, number) for number in (point, *beside)]
    last = last_at_most(point, kind)
    step = timedelta(days=1) if kind == "date" else timedelta(microseconds=1)
    values = [last]
    if last > type(last).min:
        values.append(last - step)
    if last < type(last).max:
        values.append(last + step)
    return [(value, to_units(value, kind)) for value in values]


def whole_domain(column: Column) -> Domain:
    if column.is_ordered:
        return _Range(column)
    return _Choices((*column.categories, *_unseen(column), None))


def _unseen(column: Column) -> list[Category]:
    """Values that training never saw; for text, also those a loose collation confuses."""
    if column.kind == "boolean":
        return []
    known = {*column.categories, *column.markers}
    if value_type(column) == "integer":
        return [next(n for n in count() if n not in known and str(n) not in known)]
    stranger = next(text for n in count() if (text := "unseen" + "?" * n) not in known)
    first = [str(category) for category in column.categories[:2]]
    alike = [text.swapcase() for text in first]
    if not column.trim:
        alike += [text + " " for text in first if text.strip()]
    return [text for text in dict.fromkeys([stranger, *alike]) if text not in known]


def cells(column: Column, value: object) -> list[object]:
    """The ways in which a table may hold this value, the plainest first."""
    if value is not None:
        is_padded = column.trim and isinstance(value, str)
        return [value, f" {value}  "] if is_padded else [value]
    numbers = sentinels(column)
    texts = [text for text in column.markers if text not in numbers]
    padded = [f" {text}  " for text in texts[:1] if column.trim]
    # A column that holds text has no place for NaN.
    nan = [math.nan] if column.kind == "number" and not texts else []
    return [None, *nan, *numbers.values(), *texts, *padded]
