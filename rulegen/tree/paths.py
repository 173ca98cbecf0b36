"""Paths from the root as merged conditions: at most one for each column."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rulegen.errors import RulegenError
from rulegen.tree.conditions import (
    Condition,
    Values,
    anything,
    both,
    branch_conditions,
)
from rulegen.tree.model import TreeModel

# Each rule repeats the conditions above it, so a long chain of tests on different
# columns has a number of them that grows with the square of its length.
MAX_CONDITIONS = 10_000_000

# By index into `TreeModel.columns`, in the order in which the path first tests them.
Conditions = Mapping[int, Condition]


class Step(NamedTuple):
    """The branch that leads to a node."""

    parent: int
    branch: int
    # The number of tests from the root, this one included.
    depth: int
    column: int
    # The branch's own test, and all that the path asks of its column before and after.
    test: Condition
    before: Condition
    after: Condition


def steps(model: TreeModel) -> Iterator[tuple[int, Step]]:
    """Every node but the root, in preorder, with the branch that leads to it."""
    nodes = model.tree.nodes
    asked = [anything(column) for column in model.columns]
    path: list[Step] = []
    waiting: dict[int, Step] = {}
    for index, node in enumerate(nodes):
        if index:
            step = waiting.pop(index)
            while len(path) >= step.depth:
                left = path.pop()
                asked[left.column] = left.before
            path.append(step)
            asked[step.column] = step.after
            yield index, step
        if node.split is not None:
            column, depth = node.split.column, len(path) + 1
            before = asked[column]
            for branch, test in enumerate(branch_conditions(node.split)):
                waiting[node.children[branch]] = Step(
                    index, branch, depth, column, test, before, both(before, test)
                )


def leaf_conditions(model: TreeModel) -> Iterator[tuple[int, Conditions]]:
    """Each leaf, in the order of the rules, with what a row must meet to reach it."""
    nodes = model.tree.nodes
    if len(nodes) * len(model.columns) > MAX_CONDITIONS:
        _refuse_too_many_conditions(model)
    path: list[Conditions] = [{}]
    if len(nodes) == 1:
        yield 0, path[0]
    for index, step in steps(model):
        del path[step.depth :]
        narrows = step.after != step.before
        path.append({**path[-1], step.column: step.after} if narrows else path[-1])
        if not nodes[index].children:
            yield index, path[-1]


def _refuse_too_many_conditions(model: TreeModel) -> None:
    untested = [anything(column) for column in model.columns]
    lengths = [0]
    for _, step in steps(model):
        is_first = step.before == untested[step.column] != step.after
        lengths.append(lengths[step.parent] + is_first)
    total = sum(lengths[leaf] for leaf in model.tree.rule_numbers)
    if total > MAX_CONDITIONS:
        raise RulegenError(
            f"Written one by one, the rules would have {total:,} conditions, and the "
            f"limit is {MAX_CONDITIONS:,}. Train with a smaller max_depth, or compile "
            "to tree or with --brief."
        )


def region_keys(model: TreeModel) -> list[int]:
    """For each node, 64 bits that stand for the rows that reach it.

    Nodes with the same conditions have the same key, in any model and in whichever
    order the tests were made.
    """

    def digest(index: int, condition: Condition) -> int:
        column = model.columns[index]
        asks: tuple[object, ...] = tuple(condition)
        if isinstance(condition, Values):
            asks = (sorted(condition.listed), *asks[1:])
        text = ascii((column.name, column.kind, asks))
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])

    keys = [0]
    # The key of each inner node without its share for the column that it tests.
    others: dict[int, int] = {}
    for _, step in steps(model):
        if step.branch == 0:
            others[step.parent] = keys[step.parent] ^ digest(step.column, step.before)
        keys.append(others[step.parent] ^ digest(step.column, step.after))
    return keys
