"""Figures for the rules that an edit has left without any."""

from collections.abc import Sequence
from dataclasses import replace

from rulegen.errors import RulegenError
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Counts, Node, Tree


def bare_rules(model: TreeModel) -> list[int]:
    """The rules that have a class and no figures, as an edit leaves them."""
    leaves = (
        (n, model.tree.nodes[leaf]) for leaf, n in model.tree.rule_numbers.items()
    )
    bare = (n for n, leaf in leaves if leaf.counts is None and max(leaf.value) == 1)
    return list(bare) if model.target.classes else []


def recounted(model: TreeModel, counts: Sequence[Counts]) -> TreeModel:
    """No answer changes. A node that had no figures takes its probabilities from the
    rows, unless they would give it another answer; the others keep theirs.
    """
    model.require_one_tree("--recount", "Choose one tree with --tree N.")
    target = model.target
    if not target.classes:
        raise RulegenError(
            "A rule that predicts a number has no probabilities to recount. "
            "Leave out --recount to see the data's figures beside each rule."
        )
    if sum(counts[0].class_rows) != counts[0].rows:
        raise RulegenError(
            f"The data has values of {target.name!r} that are not among the model's "
            "classes. Add those classes to the model, or leave those rows out."
        )

    def recount(node: Node, new: Counts) -> Node:
        if node.counts and model.weighted:
            return replace(node, counts=replace(new, weight=node.counts.weight))
        if node.counts or not new.rows:
            return replace(node, counts=new)
        rates = tuple(rows / new.rows for rows in new.class_rows)
        agrees = not node.value or target.answer(rates) == target.answer(node.value)
        return replace(node, value=rates if agrees else node.value, counts=new)

    nodes = tuple(map(recount, model.tree.nodes, counts))
    return replace(model, trees=(Tree(nodes),))
