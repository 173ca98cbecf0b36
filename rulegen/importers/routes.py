"""A library's tests, restated on the raw columns."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rulegen.errors import RulegenError
from rulegen.importers.bisection import Segment, pieces, segments
from rulegen.importers.features import Array, Feature, Replace, is_missing
from rulegen.importers.source import Test
from rulegen.tree.columns import Column
from rulegen.tree.nodes import CategorySplit

_UNSEEN = object()


class Ladder(NamedTuple):
    """The sides that numbers take. Neighbouring segments differ; the last has no end."""

    column: int
    segments: Sequence[Segment]
    missing_left: bool


# Branch 0 of the split is the library's left.
Route = Ladder | CategorySplit


def raw_column(
    name: str, position: int, features: Sequence[Feature], is_boolean: bool
) -> Column:
    """The column that these features read: a category only if all of them encode it."""
    listed = [feature.categories for feature in features]
    values = [value for categories in listed for value in categories or ()]
    types = {Real if isinstance(v, Real) else type(v) for v in values}
    if types - {Real} and types - {str}:
        found = " and ".join(sorted({type(value).__name__ for value in values}))
        raise RulegenError(
            f"Column {name!r} has categories of type {found}, and rulegen takes text, "
            "numbers or booleans, one type to a column. Cast it and fit again."
        )
    if is_boolean or (values and all(isinstance(value, bool) for value in values)):
        return Column(name, "boolean", position, (False, True))
    if str in types:
        return Column(name, "category", position, tuple(sorted(set(values))))
    if None in listed or not values or any(value % 1 for value in values):
        return Column(name, "number", position)
    return Column(name, "category", position, tuple(sorted(set(map(int, values)))))


def imputed_value(column: Column, features: Sequence[Feature]) -> Any:
    """What a pipeline first puts for a missing value, if that suits `Column.fill`."""
    step = next(iter(features[0].steps), None)
    if not isinstance(step, Replace) or not is_missing(step.marker):
        return None
    if not column.is_ordered:
        return next((v for v in column.categories if v == step.value), None)
    is_number = isinstance(step.value, Real) and math.isfinite(step.value)
    return float(step.value) if is_number else None


def routes(
    column: Column, place: int, feature: Feature, tests: Sequence[Test]
) -> Iterator[Route]:
    """One for each test. `feature` leads from the raw column to what they all test."""
    if not column.is_ordered:
        levels = np.array([*column.categories, _UNSEEN, np.nan], object)
        if column.kind == "boolean":
            levels = np.array([0.0, 1.0, 0.0, np.nan])
        values = feature(levels)
        for test in tests:
            yield _category_split(column, place, _sides(test, values))
        return
    (missing,) = feature(np.array([np.nan]))
    for test, parts in zip(tests, _all_segments(feature, tests), strict=True):
        merged = [[*run][-1] for _, run in groupby(parts, lambda part: part.is_left)]
        merged[-1] = merged[-1]._replace(high=math.inf)
        yield Ladder(place, merged, bool(_sides(test, np.array([missing]))[0]))


def _all_segments(feature: Feature, tests: Sequence[Test]) -> Iterator[list[Segment]]:
    highs = pieces(feature)[1]
    values = feature(highs)
    thresholds = [test.left for test in tests if isinstance(test.left, float)]
    cut = iter(segments(feature, thresholds))
    gaps = set(highs[np.isnan(values)].tolist())
    for test in tests:
        if isinstance(test.left, float):
            parts = next(cut)
            yield [
                Segment(part.high, test.missing_left) if part.high in gaps else part
                for part in parts
            ]
        else:
            # Codes come from a lookup, which is constant within each piece.
            yield list(map(Segment, highs.tolist(), _sides(test, values).tolist()))


def _sides(test: Test, values: Array) -> Array:
    """Whether each value of the feature goes left."""
    values = values.astype(np.float64)
    if isinstance(test.left, frozenset):
        is_left = np.isin(values, list(test.left))
    else:
        is_left = values <= test.left
    return np.where(np.isnan(values), test.missing_left, is_left)


def _category_split(column: Column, place: int, is_left: Array) -> CategorySplit:
    """Categories that go with the unseen ones are not listed: they may be thousands."""
    unseen, missing = (int(not side) for side in is_left[-2:])
    groups = tuple(
        (
            tuple(column.categories[i] for i in np.flatnonzero(is_left[:-2] != branch))
            if branch != unseen or column.kind == "boolean"
            else ()
        )
        for branch in (0, 1)
    )
    return CategorySplit(place, groups, missing, unseen)
