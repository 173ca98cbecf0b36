"""A tree as a flat run of if, elif and else that any language can nest and compile.

At each split one branch continues the current chain and the others nest. Languages cap
both the nesting and the length of a chain, so both are bounded here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rulegen.tree.columns import Category
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, MissingSplit, Split, Tree

# Past this level the largest branch continues the chain, so a tree nests no deeper than
# this or log2(leaves).
_NESTING = 10
# A parser nests each elif in the one before. Every branch returns, so past this many
# a new `if` does the same job.
_CHAIN = 50


@dataclass(frozen=True, slots=True)
class Test:
    """The rows that take one branch."""

    column: int
    # Which of the values that are present pass; "any" and "none" are all and none of them.
    operator: Literal["<=", ">", "in", "not in", "any", "none"]
    # Whether a missing value passes.
    missing: bool
    threshold: float = 0.0
    values: tuple[Category, ...] = ()


@dataclass(frozen=True, slots=True)
class Step:
    """One line. "end" closes a chain; "if" and "elif" have a test, "return" a leaf."""

    keyword: Literal["if", "elif", "else", "end", "return"]
    level: int
    test: Test | None = None
    leaf: int = 0


@dataclass(frozen=True, slots=True)
class _Block:
    node: int
    level: int
    # The tests that a parser still has open here.
    depth: int


def steps(model: TreeModel) -> Iterator[Step]:
    sizes = _leaf_counts(model.tree)
    pending: list[Step | _Block] = [_Block(0, 0, 0)]
    while pending:
        item = pending.pop()
        if isinstance(item, Step):
            yield item
        else:
            pending += reversed(_chain(model, sizes, item))


def _leaf_counts(tree: Tree) -> list[int]:
    sizes = [1] * len(tree.nodes)
    for index in reversed(range(len(sizes))):
        sizes[index] = sum(sizes[child] for child in tree.nodes[index].children) or 1
    return sizes


def _chain(model: TreeModel, sizes: list[int], block: _Block) -> list[Step | _Block]:
    level, depth = block.level, block.depth
    index = block.node
    items: list[Step | _Block] = []
    while (split := model.tree.nodes[index].split) is not None:
        children = model.tree.nodes[index].children
        tests = _tests(model, split)
        last = _last_branch(split, {b: sizes[children[b]] for b in tests}, level)
        for branch, test in tests.items():
            if branch == last:
                continue
            goes_on = bool(items) and depth < _CHAIN
            if items and not goes_on:
                items.append(Step("end", level))
            depth += 1
            items.append(Step("elif" if goes_on else "if", level, test))
            items.append(_Block(children[branch], level + 1, depth))
        index = children[last]
    if not items:
        return [Step("return", level, leaf=index)]
    leaf = Step("return", level + 1, leaf=index)
    return [*items, Step("else", level), leaf, Step("end", level)]


def _last_branch(split: Split, sizes: dict[int, int], level: int) -> int:
    """The branch that needs no test, as it takes whatever the others leave.

    Tests are plainest when that is the one for unseen categories or missing numbers.
    """
    largest = max(sizes, key=lambda branch: (sizes[branch], branch))
    plainest = split.unseen if isinstance(split, CategorySplit) else split.missing
    if isinstance(split, MissingSplit) or plainest not in sizes:
        return largest
    return plainest if level + sizes[largest].bit_length() <= _NESTING else largest


def _tests(model: TreeModel, split: Split) -> dict[int, Test]:
    """The test of each branch, but for one that by its own terms takes nothing."""
    place = split.column
    if isinstance(split, MissingSplit):
        return {0: Test(place, "any", False), 1: Test(place, "none", True)}
    if not isinstance(split, CategorySplit):
        return {
            0: Test(place, "<=", split.missing == 0, split.threshold),
            1: Test(place, ">", split.missing == 1, split.threshold),
        }
    is_boolean = model.columns[place].kind == "boolean"
    tests = {}
    for branch, values in enumerate(split.groups):
        missing = branch == split.missing
        if is_boolean:
            values = tuple(v for v in (False, True) if split.branch(v) == branch)
        if branch == split.unseen and not is_boolean:
            others = (group for i, group in enumerate(split.groups) if i != branch)
            values = tuple(value for group in others for value in group)
            tests[branch] = Test(
                place, "not in" if values else "any", missing, values=values
            )
        elif values or missing:
            tests[branch] = Test(
                place, "in" if values else "none", missing, values=values
            )
    return tests
