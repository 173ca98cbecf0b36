"""The in-memory model: answers for a batch of encoded rows."""

import math
from functools import cached_property

import numpy as np

from rulegen.errors import RulegenError
from rulegen.routes import COLUMN, LEAF, Array, Routes, reach_leaves
from rulegen.table.encoded import Rows
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, ThresholdSplit


class Predictor:
    def __init__(self, model: TreeModel) -> None:
        self._model = model
        self._routes, self._node_of = _flatten(model)
        self._placed = (b"", self._routes)

    def leaves(self, rows: Rows) -> Array:
        """The index in `Tree.nodes` of each row's leaf."""
        places, routes = self._placed
        if places != rows.places.tobytes():
            links = self._routes.links.copy()
            links[:, COLUMN] = np.append(rows.places, -1)[links[:, COLUMN]]
            routes = self._routes._replace(links=links)
            self._placed = (rows.places.tobytes(), routes)
        return self._node_of.take(reach_leaves(routes, rows.values))

    def predict(self, rows: Rows) -> Array:
        return self.answers.take(self.leaves(rows))

    def predict_proba(self, rows: Rows) -> Array:
        """One column for each class, in the order of `Target.classes`."""
        if not self._model.target.classes:
            raise RulegenError(
                "This model predicts a number, so it has no probabilities. Use predict."
            )
        return self.values.take(self.leaves(rows), axis=0)

    def rule(self, rows: Rows) -> Array:
        return self._rule_numbers.take(self.leaves(rows))

    @cached_property
    def values(self) -> Array:
        """`Node.value` by node; zeros where an inner node has none."""
        blank = (0.0,) * max(1, len(self._model.target.classes))
        return np.array([node.value or blank for node in self._model.tree.nodes], float)

    @cached_property
    def class_indices(self) -> Array:
        """The index of the predicted class, by node."""
        return np.array(list(map(self._model.target.class_index, self.values.tolist())))

    @cached_property
    def answers(self) -> Array:
        """The prediction by node."""
        classes = self._model.target.classes
        if not classes:
            return self.values[:, 0]
        # NumPy's own strings would drop a trailing NUL, and its numbers round 2**63.
        labels = np.array(classes)
        if labels.dtype.kind == "U" or labels.tolist() != list(classes):
            labels = np.array(classes, object)
        return labels.take(self.class_indices)

    @cached_property
    def _rule_numbers(self) -> Array:
        return np.cumsum([node.split is None for node in self._model.tree.nodes])


def _flatten(model: TreeModel) -> tuple[Routes, Array]:
    """The routes, breadth first, and the index in `Tree.nodes` of each of their nodes."""
    codes = [{value: i for i, value in enumerate(c.categories)} for c in model.columns]
    order = [0]
    links: list[tuple[int, ...]] = []
    thresholds: list[float] = []
    table: list[tuple[int, int]] = []
    for index in order:
        node = model.tree.nodes[index]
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
