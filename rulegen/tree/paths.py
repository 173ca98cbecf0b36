"""Paths from the root as merged conditions: at most one for each column."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rulegen.tree.conditions import (
    Condition,
    Values,
    anything,
    both,
    branch_conditions,
)
from rulegen.tree.model import TreeModel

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


def node_conditions(model: TreeModel) -> Iterator[tuple[int, Conditions]]:
    """Every node, in preorder, with what a row must meet to reach it."""
    path: list[Conditions] = [{}]
    yield 0, path[0]
    for index, step in steps(model):
        del path[step.depth :]
        narrows = step.after != step.before
        path.append({**path[-1], step.column: step.after} if narrows else path[-1])
        yield index, path[-1]


def leaf_conditions(model: TreeModel) -> Iterator[tuple[int, Conditions]]:
    """The conditions of rule 1, 2, ..., each with its leaf."""
    nodes = model.tree.nodes
    return (entry for entry in node_conditions(model) if not nodes[entry[0]].split)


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
