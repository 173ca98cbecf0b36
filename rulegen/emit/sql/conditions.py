"""A split as the condition of a WHEN: true for rows that take the given branches.

A comparison with NULL is never true, so NULL needs a test only to join those branches.
A stored NaN passes some comparisons, and may need a test to join them or to stay out.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from rulegen.emit.sql.operands import Operand, membership
from rulegen.tree.columns import Category
from rulegen.tree.nodes import CategorySplit, Split, ThresholdSplit

# A longer condition gets a line for each of its terms.
_WIDTH = 80


@dataclass(frozen=True)
class Condition:
    terms: tuple[str, ...]
    operator: Literal["AND", "OR"] = "OR"

    def lines(self) -> list[str]:
        first, *rest = self.terms
        lines = [first, *(f"{self.operator} {term}" for term in rest)]
        return lines if sum(map(len, lines)) > _WIDTH else [" ".join(lines)]


def all_of(conditions: Sequence[Condition]) -> Condition:
    if len(conditions) == 1:
        return conditions[0]
    terms: list[str] = []
    for part in conditions:
        is_choice = part.operator == "OR" and len(part.terms) > 1
        terms += [f"({' OR '.join(part.terms)})"] if is_choice else part.terms
    return Condition(tuple(terms), "AND")


def taken_branches(split: Split, operand: Operand) -> list[int]:
    """The branches that some value takes."""
    if not isinstance(split, CategorySplit):
        return [0, 1]
    taken = {*_routes(split, operand).values(), split.missing}
    if operand.column.kind != "boolean":
        taken.add(split.unseen)
    return sorted(taken)


def condition(
    split: Split, operand: Operand, branches: Collection[int], may_be_missing: bool
) -> Condition:
    """`branches` are some of the taken ones, but not all."""
    takes_missing = split.missing in branches
    comparison, passes_nan = _comparison(split, operand, branches)
    if comparison is None:
        if takes_missing:
            return _missing(operand)
        return _without_nan(f"{operand.nullable()} IS NOT NULL", operand)
    if not may_be_missing:
        return Condition((comparison,))
    if takes_missing:
        tests = _missing(operand).terms
        return Condition((comparison, *(tests[:1] if passes_nan else tests)))
    return _without_nan(comparison, operand) if passes_nan else Condition((comparison,))


def _comparison(
    split: Split, operand: Operand, branches: Collection[int]
) -> tuple[str | None, bool]:
    """The test for values that are present, if they differ, and whether NaN passes it."""
    if isinstance(split, ThresholdSplit):
        left, right = operand.bound(split.threshold)
        if 0 in branches:
            return f"{left} <= {right}", False
        return f"{left} > {right}", bool(operand.nan and operand.nan.is_greatest)
    if not isinstance(split, CategorySplit):
        return None, False
    negated = split.unseen in branches and operand.column.kind != "boolean"
    listed = [
        text
        for value, branch in _routes(split, operand).items()
        if (branch in branches) != negated
        for text in operand.literals(value)
    ]
    if not listed:
        return None, False
    return membership(operand.compared(), listed, negated), negated


def _routes(split: CategorySplit, operand: Operand) -> dict[Category, int]:
    """The branch of each value that a test may have to name."""
    if operand.column.kind == "boolean":
        return {value: split.branch(value) for value in (False, True)}
    routes = {value: i for i, group in enumerate(split.groups) for value in group}
    if operand.is_text:
        routes.update(dict.fromkeys(operand.column.markers, split.missing))
    return routes


def _missing(operand: Operand) -> Condition:
    is_null = f"{operand.nullable()} IS NULL"
    if operand.nan is None:
        return Condition((is_null,))
    return Condition((is_null, operand.nan.test.format(operand.compared())))


def _without_nan(test: str, operand: Operand) -> Condition:
    if operand.nan is None:
        return Condition((test,))
    return Condition((test, operand.nan.opposite.format(operand.compared())), "AND")
