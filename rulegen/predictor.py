"""The in-memory model: answers for a batch of encoded rows."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from rulegen.errors import RulegenError
from rulegen.jit import in_parallel, kernel, n_threads
from rulegen.outcomes import Outcomes, node_outcomes, node_values
from rulegen.packed import PackedTree
from rulegen.routes import LEAF, ROWS_PER_TASK, Array, Routes, reach_leaves
from rulegen.table.encoded import Matrix, Rows
from rulegen.tree.columns import Category, Target
from rulegen.tree.combine import MAX_EXPONENT, Combine, runs
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, ThresholdSplit, Tree

# Rows that go through all the trees together, so that they stay in the cache.
_ROWS_PER_PASS = ROWS_PER_TASK // 2
Codes = Sequence[Mapping[Category, int]]


class Predictor:
    def __init__(self, model: TreeModel) -> None:
        self._model = model
        codes = [{v: i for i, v in enumerate(c.categories)} for c in model.columns]
        self._routers = [_Router(tree, codes) for tree in model.trees]

    def leaves(self, rows: Rows, tree: int = 0) -> Array:
        """The index in `Tree.nodes` of each row's leaf."""
        return self._routers[tree].leaves(rows.values, rows.places)

    def outcomes(self, rows: Rows) -> tuple[Outcomes, Array]:
        """Answers, and which one each row gets: a tree's nodes, or one for each row."""
        model = self._model
        if model.combine is None:
            return self._node_outcomes, self.leaves(rows)
        n_rows = rows.values.shape[0]
        parts = in_parallel(
            lambda i: self._sums(rows.values[i : i + _ROWS_PER_PASS], rows.places),
            range(0, n_rows or 1, _ROWS_PER_PASS),
            n_threads(None),
        )
        scores = np.concatenate(parts)
        if model.combine.method == "mean":
            scores /= [len(score.trees) for score in model.scores]
        return _linked(scores, model.combine, model.target), np.arange(n_rows)

    def predict(self, rows: Rows) -> Array:
        outcomes, chosen = self.outcomes(rows)
        return outcomes.answers.take(chosen)

    def predict_proba(self, rows: Rows) -> Array:
        """One column for each class, in the order of `Target.classes`."""
        if not self._model.target.classes:
            raise RulegenError(
                "This model predicts a number, so it has no probabilities. Use predict."
            )
        outcomes, chosen = self.outcomes(rows)
        return outcomes.values.take(chosen, axis=0)

    def rule(self, rows: Rows) -> Array:
        self._model.require_one_tree("A rule number", "Ask one of its `trees`.")
        return self._rule_numbers.take(self.leaves(rows))

    def _sums(self, values: Matrix, places: Array) -> Array:
        """Rows by scores, added in the order that `tree.combine` states."""
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values)
        scores = self._model.scores
        # Scores that share their trees are added together.
        groups = [scores] if scores[-1].place else [(score,) for score in scores]
        sums = []
        for group in groups:
            total = np.zeros((values.shape[0], len(group)))
            part = total + [score.base for score in group]
            for run in runs(group[0].trees):
                for tree in run:
                    leaves = self._routers[tree].leaves(values, places)
                    part += self._values[tree].take(leaves, axis=0)
                total += part
                part.fill(0.0)
            sums.append(total)
        return np.hstack(sums)

    @cached_property
    def _values(self) -> list[Array]:
        return [node_values(tree) for tree in self._model.trees]

    @cached_property
    def _node_outcomes(self) -> Outcomes:
        return node_outcomes(self._model)

    @cached_property
    def _rule_numbers(self) -> Array:
        return np.cumsum([node.split is None for node in self._model.tree.nodes])


def _linked(scores: Array, combine: Combine, target: Target) -> Outcomes:
    values = scores
    if combine.link == "exp":
        values = _exp(scores)
    elif combine.link == "softmax":
        values = _exp(scores - scores.max(axis=1, keepdims=True))
        values /= values.cumsum(axis=1)[:, -1:]
    elif combine.link == "logistic":
        signs = {None: [-1], 0: [-1, 1], 1: [1, -1]}[target.positive]
        values = 1 / (1 + _exp(scores * signs))
    if combine.takes_largest(target):
        return Outcomes(target, values, scores.argmax(axis=1))
    passes = np.greater if combine.decision == "above" else np.greater_equal
    score = scores[:, combine.deciding_score(target)]
    is_positive = passes(score, combine.boundary(target))
    return Outcomes(target, values, (is_positive == bool(target.positive)).astype(int))


def _exp(exponents: Array) -> Array:
    powers: Array = np.ascontiguousarray(exponents.clip(-MAX_EXPONENT, MAX_EXPONENT))
    _exp_in_place(powers.reshape(-1))
    return powers


@kernel
def _exp_in_place(numbers: Array) -> None:
    """The C library's, as in the generated Python. NumPy's can differ in the last bit."""
    for i in range(len(numbers)):
        numbers[i] = math.exp(numbers[i])


class _Router:
    """One tree's routes, fitted to the layout of the rows that it last met."""

    def __init__(self, tree: Tree, codes: Codes) -> None:
        if isinstance(tree, PackedTree):
            self._routes, self._node_of = tree.packing.routes, tree.packing.positions
        else:
            self._routes, self._node_of = _flatten(tree, codes)
        self._placed = (b"", self._routes)

    def leaves(self, values: Matrix, places: Array) -> Array:
        layout, routes = self._placed
        if layout != places.tobytes():
            routes = self._routes.placed(places)
            self._placed = (places.tobytes(), routes)
        return self._node_of.take(reach_leaves(routes, values))


def _flatten(tree: Tree, codes: Codes) -> tuple[Routes, Array]:
    """The routes, breadth first, and the index in `Tree.nodes` of each of their nodes."""
    order = [0]
    links: list[tuple[int, ...]] = []
    thresholds: list[float] = []
    table: list[tuple[int, int]] = []
    for index in order:
        node = tree.nodes[index]
        split = node.split
        threshold, unseen, start = math.inf, 0, len(table)
        if isinstance(split, ThresholdSplit):
            threshold = split.threshold
        elif isinstance(split, CategorySplit):
            threshold, unseen = math.nan, split.unseen
            table += sorted(
                (codes[split.column][value], branch)
                for branch, group in enumerate(split.groups)
                for value in group
            )
        thresholds.append(threshold)
        if split is None:
            links.append(LEAF)
            continue
        children = (len(order), len(node.children))
        links.append(
            (split.column, *children, split.missing, unseen, start, len(table))
        )
        order.extend(node.children)
    routes = Routes(
        np.array(links, np.int32),
        np.array(thresholds, float),
        np.array(table, np.int32).reshape(-1, 2),
    )
    return routes, np.array(order)
