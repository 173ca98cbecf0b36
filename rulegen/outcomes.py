"""A table of answers that rows point into: a tree's nodes, or an ensemble's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.packed import PackedTree
from rulegen.tree.columns import Target
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Tree


@dataclass(frozen=True)
class Outcomes:
    target: Target
    # (n, n_classes) probabilities, or (n, 1) predicted numbers.
    values: NDArray[np.float64]
    # (n,) the index of the predicted class; 0 for regression.
    classes: NDArray[Any]

    @cached_property
    def answers(self) -> NDArray[Any]:
        """The predictions."""
        classes = self.target.classes
        if not classes:
            return self.values[:, 0]
        # NumPy's own strings would drop a trailing NUL, and its numbers round 2**63.
        labels = np.array(classes)
        if labels.dtype.kind == "U" or labels.tolist() != list(classes):
            labels = np.array(classes, object)
        return labels.take(self.classes)


def decided(target: Target, values: NDArray[np.float64]) -> Outcomes:
    """With the classes that `Target.class_index` chooses."""
    classes = np.array(list(map(target.class_index, values.tolist())), int)
    return Outcomes(target, values, classes)


def node_outcomes(model: TreeModel) -> Outcomes:
    return decided(model.target, node_values(model.tree))


def node_values(tree: Tree) -> NDArray[np.float64]:
    """`Node.value` by node; zeros where an inner node has none."""
    if isinstance(tree, PackedTree):
        return tree.packing.in_preorder(tree.packing.values)
    blank = (0.0,) * len(tree.nodes[-1].value)
    return np.array([node.value or blank for node in tree.nodes], float)
