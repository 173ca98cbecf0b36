"""What every layer may assume of a model. Places are named as in `model.json`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any

from rulegen.errors import RulegenError
from rulegen.tree.columns import Category, Column, Target
from rulegen.tree.combine import Combine
from rulegen.tree.dates import unit_range
from rulegen.tree.limits import MAX_CLASSES, MAX_COLUMNS, MAX_DEPTH, MAX_TREES
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, Counts, Node, Split, ThresholdSplit, Tree

# Each is the key at fault and what is wrong with it. Only the first is ever taken, so a
# check may rely on those before it.
Faults = Iterator[tuple[str, str]]

_RANGES = {
    "number": "a finite number",
    "date": "whole days since 1970, within the years 1 to 9999",
    "timestamp": "whole microseconds since 1970, within the years 1 to 9999",
}


def validate(model: TreeModel, source: str) -> None:
    """Refuse a model that does not hold together, naming its first fault."""
    for place, problem in _model_faults(model):
        raise RulegenError(f"{source}, {place}: {problem}.")


def _under(place: str, faults: Faults) -> Faults:
    return ((f"{place}.{key}", problem) for key, problem in faults)


def _model_faults(model: TreeModel) -> Faults:
    yield from _under("target", _target_faults(model.target))
    if len(model.columns) > MAX_COLUMNS:
        yield "columns", f"there are more than the limit of {MAX_COLUMNS:,}"
    if model.n_inputs < 0:
        yield "n_inputs", "it cannot be negative"
    names: set[str] = set()
    positions: set[int] = set()
    for i, column in enumerate(model.columns):
        if column.name in names:
            yield f"columns[{i}].name", f"{column.name!r} names two columns"
        if column.position in positions or not 0 <= column.position < model.n_inputs:
            problem = f"it must be this column's alone, from 0 to {model.n_inputs - 1}"
            yield f"columns[{i}].position", problem
        names.add(column.name)
        positions.add(column.position)
        yield from _under(f"columns[{i}]", _column_faults(column))
    if model.training and len(model.training.importances) != len(model.columns):
        yield "training.importances", "there must be one for each column"
    if model.combine is not None:
        yield from _combine_faults(model, model.combine)
    elif len(model.trees) != 1:
        yield "trees", f'without "combine" there is one tree, not {len(model.trees)}'
    known = [frozenset(column.categories) for column in model.columns]
    is_softmax = model.combine is not None and model.combine.link == "softmax"
    for t, (tree, member) in enumerate(zip(model.trees, model.members, strict=True)):
        if not 0 <= tree.adds_to < (len(model.target.classes) if is_softmax else 1):
            problem = "it must be the index of a class, and only under a softmax link"
            yield f"trees[{t}].adds_to", problem
        # All at once, and one by one only to find the node at fault.
        if any(_node_faults(tree.nodes, member, known)):
            for i, node in enumerate(tree.nodes):
                faults = _node_faults([node], member, known)
                yield from _under(f"trees[{t}].nodes[{i}]", faults)
        yield from _under(f"trees[{t}]", _shape_faults(tree))
    if model.combine is not None:
        for k, score in enumerate(model.scores):
            if not score.trees:
                yield "trees", f"none adds to the score of class {k}"
            if not math.isfinite(2 * model.reach(score)):
                yield "trees", "their leaves are too large to add up"


def _combine_faults(model: TreeModel, combine: Combine) -> Faults:
    target, n_classes = model.target, len(model.target.classes)
    if not 1 <= len(model.trees) <= MAX_TREES:
        yield "trees", f"there must be from 1 to {MAX_TREES:,}"
    suits = {"logistic": n_classes in (0, 2), "softmax": n_classes > 1}
    if not (suits | {"exp": not n_classes}).get(combine.link, True):
        yield "combine.link", f"{combine.link} does not suit {n_classes} classes"
    n_scores = combine.n_scores(target)
    if len(combine.base) not in (0, n_scores):
        yield "combine.base", f"expected one for each score, {n_scores}, or none"
    if combine.averages_classes(target) and (combine.method == "sum" or combine.base):
        yield "combine", "probabilities combine as a mean, with no base"
    if n_classes != 2:
        return
    is_largest = combine.decision == "largest"
    if combine.link != "identity" and is_largest != (combine.link == "softmax"):
        yield "combine.decision", f"it does not suit a {combine.link} link"
    if is_largest and target.cutoff != 0.5:
        yield "target.cutoff", "it has no effect where the largest score decides"
    if combine.link == "logistic" and target.cutoff in (0, 1):
        yield "target.cutoff", "under a logistic link it cannot be 0 or 1"


def _is_sorted_set(values: Sequence[Any]) -> bool:
    return all(type(a) is type(b) and a < b for a, b in pairwise(values))


def _target_faults(target: Target) -> Faults:
    if len(target.classes) > MAX_CLASSES:
        yield "classes", f"there are more than the limit of {MAX_CLASSES:,}"
    if not _is_sorted_set(target.classes):
        yield "classes", "they must be of one type, sorted and all different"
    if target.positive not in ((0, 1) if len(target.classes) == 2 else (None,)):
        yield "positive", "it must be 0 or 1 for two classes, and absent otherwise"
    if not 0 <= target.cutoff <= 1:
        yield "cutoff", "it must be from 0 to 1"


def _column_faults(column: Column) -> Faults:
    categories = column.categories
    if column.sparse and column.kind != "number":
        yield "sparse", "only a number column can be sparse"
    if column.is_ordered:
        if categories:
            yield "categories", f"a {column.kind} column has none"
        if column.fill is not None and not _is_in_range(float(column.fill), column):
            yield "fill", f"it must be {_RANGES[column.kind]}"
        return
    types = {type(category) for category in categories}
    if column.kind == "boolean":
        if categories != (False, True) or types != {bool}:
            yield "categories", "a boolean column has false and true, in that order"
    elif types - {str} and types - {int} or not _is_sorted_set(categories):
        problem = "they must be all text or all integers, sorted and all different"
        yield "categories", problem
    if column.fill is not None and (
        type(column.fill) not in types or column.fill not in categories
    ):
        yield "fill", f"{column.fill!r} is not one of the column's categories"


def _is_in_range(value: float, column: Column) -> bool:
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
        is_signed = key == "mean"
        if not all(map(math.isfinite, numbers)) or (
            not is_signed and min(numbers, default=0) < 0
        ):
            yield key, "it must be finite" + " and not negative" * (not is_signed)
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
        elif isinstance(split, ThresholdSplit) and not _is_in_range(
            split.threshold, column
        ):
            yield "threshold", f"it must be {_RANGES[column.kind]}"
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
    taken: set[Category] = set()
    for i, group in enumerate(split.groups):
        for value in group:
            if value not in known or type(value) is not type(column.categories[0]):
                problem = f'{value!r} is not among the "categories" of {column.name!r}'
                yield f"groups[{i}]", problem
            if value in taken:
                yield f"groups[{i}]", f"{value!r} is listed twice"
            taken.add(value)
        if not _is_sorted_set(group):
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
