"""What can be wrong with one tree of a model. Places are named as in `model.json`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from operator import attrgetter, gt, lt
from typing import Any

from rulegen.tree.columns import Category, Column
from rulegen.tree.dates import unit_range
from rulegen.tree.limits import MAX_DEPTH
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, Counts, Node, Split, ThresholdSplit, Tree

# Each is the key at fault and what is wrong with it. Only the first is ever taken, so a
# check may rely on those before it.
Faults = Iterator[tuple[str, str]]

RANGES = {
    "number": "a finite number",
    "date": "whole days since 1970, within the years 1 to 9999",
    "timestamp": "whole microseconds since 1970, within the years 1 to 9999",
}


def under(place: str, faults: Faults) -> Faults:
    return ((f"{place}.{key}", problem) for key, problem in faults)


def tree_faults(
    tree: Tree, model: TreeModel, known: list[frozenset[Category]]
) -> Faults:
    """`known` holds the categories of each of the model's columns."""
    # All at once, and one by one only to find the node at fault.
    if any(_node_faults(tree.nodes, model, known)):
        for i, node in enumerate(tree.nodes):
            yield from under(f"nodes[{i}]", _node_faults([node], model, known))
    yield from _shape_faults(tree)


def is_in_range(value: float, column: Column) -> bool:
    if column.kind == "number":
        return math.isfinite(value)
    first, last = unit_range(column.kind)
    return first <= value <= float(last) and value % 1 == 0


def _node_faults(
    nodes: Sequence[Node], model: TreeModel, known: list[frozenset[Category]]
) -> Faults:
    n_classes = len(model.target.classes)
    values = [node.value for node in nodes if node.value or node.split is None]
    yield from _value_faults(values, n_classes)
    yield from _count_faults([node.counts for node in nodes if node.counts], n_classes)
    by_column: dict[int, list[Split]] = defaultdict(list)
    for node in nodes:
        if node.split is not None:
            by_column[node.split.column].append(node.split)
    for place, splits in by_column.items():
        if not 0 <= place < len(model.columns):
            yield "column", "there is no such column"
        yield from _split_faults(splits, model.columns[place], known[place])
    for node in nodes:
        if len(node.children) != (wanted := _n_branches(node.split)):
            yield "children", f"expected {wanted}, found {len(node.children)}"


def _value_faults(values: list[tuple[float, ...]], n_classes: int) -> Faults:
    for length in set(map(len, values)) - {n_classes or 1}:
        wanted = f"{n_classes} probabilities" if n_classes else "one number"
        yield "value", f"expected {wanted}, found {length}"
    numbers = list(chain.from_iterable(values))
    if not all(map(math.isfinite, numbers)):
        yield "value", "it must be finite"
    totals = set(map(sum, values)) if n_classes else ()
    if totals and (min(numbers) < 0 or any(abs(t - 1) > 1e-6 for t in totals)):
        yield "value", "probabilities must be from 0 to 1 and add up to 1"


def _count_faults(counts: list[Counts], n_classes: int) -> Faults:
    for key in ("rows", "weight", "spread", "mean"):
        numbers = list(filter(None, map(attrgetter(key), counts)))
        is_finite = all(map(gt, repeat(math.inf), map(abs, numbers)))
        if key == "mean" and not is_finite:
            yield key, "it must be finite"
        if key != "mean" and not (is_finite and min(numbers, default=0) >= 0):
            yield key, "it must be finite and not negative"
    for rows, total in {(entry.class_rows, entry.rows) for entry in counts}:
        if len(rows) != n_classes:
            yield "class_rows", f"expected {n_classes} counts, found {len(rows)}"
        if rows and (min(rows) < 0 or sum(rows) != total):
            yield "class_rows", f'they must be counts that add up to "rows", {total}'


def _n_branches(split: Split | None) -> int:
    if split is None:
        return 0
    return len(split.groups) if isinstance(split, CategorySplit) else 2


def _split_faults(
    splits: Sequence[Split], column: Column, known: frozenset[Category]
) -> Faults:
    for kind in set(map(type, splits)):
        if column.is_ordered == (kind is CategorySplit):
            yield "test", f"it does not suit {column.name!r}, a {column.kind} column"
    fill: Any = column.fill
    for split in splits:
        if isinstance(split, CategorySplit):
            yield from _group_faults(split, column, known)
        elif isinstance(split, ThresholdSplit) and not is_in_range(
            split.threshold, column
        ):
            yield "threshold", f"it must be {RANGES[column.kind]}"
        if not 0 <= split.missing < _n_branches(split):
            yield "missing", f"it must be a branch, from 0 to {_n_branches(split) - 1}"
        if fill is not None and split.branch(fill) != split.missing:
            problem = (
                f"missing values must go the way of {column.name!r}'s fill, {fill!r}"
            )
            yield "missing", f'{problem}. Change the branch, or remove that "fill"'


def _group_faults(
    split: CategorySplit, column: Column, known: frozenset[Category]
) -> Faults:
    if len(split.groups) < 2:
        yield "groups", "there must be at least two"
    if not 0 <= split.unseen < len(split.groups):
        yield "unseen", f"it must be a branch, from 0 to {len(split.groups) - 1}"
    listed = list(chain.from_iterable(split.groups))
    distinct, kind = set(listed), set(map(type, column.categories[:1]))
    if not (distinct <= known and set(map(type, listed)) <= kind):
        for i, group in enumerate(split.groups):
            for value in (v for v in group if v not in known or type(v) not in kind):
                problem = f'{value!r} is not among the "categories" of {column.name!r}'
                yield f"groups[{i}]", problem
    if len(distinct) < len(listed):
        ((value, _),) = Counter(listed).most_common(1)
        last = max(i for i, group in enumerate(split.groups) if value in group)
        yield f"groups[{last}]", f"{value!r} is listed twice"
    for i, group in enumerate(split.groups):
        if len(group) > 1 and not all(map(lt, group, group[1:])):
            yield f"groups[{i}]", "its values must be sorted"


def _shape_faults(tree: Tree) -> Faults:
    """Meeting nodes 0, 1, 2, ... in preorder rules out cycles, sharing and strays."""
    if not tree.nodes:
        yield "nodes", "a tree needs at least one node"
    expected = 0
    pending = [(0, 0, 0)]
    while pending:
        index, parent, depth = pending.pop()
        if index != expected or index >= len(tree.nodes):
            if not 0 <= index < len(tree.nodes):
                problem = f"there is no node {index}"
            elif index < expected:
                problem = f"node {index} is reached twice, by a cycle or a shared child"
            else:
                problem = f"nodes are in preorder, so expected {expected}, not {index}"
            yield f"nodes[{parent}].children", problem
        if depth > MAX_DEPTH:
            yield f"nodes[{index}]", f"it is deeper than the limit of {MAX_DEPTH:,}"
        expected += 1
        for child in tree.nodes[index].children[::-1]:
            pending.append((child, index, depth + 1))
    if expected < len(tree.nodes):
        yield f"nodes[{expected}]", "no node has it as a child"
