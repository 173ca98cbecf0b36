"""The `figures` line: the model that the text was written from, packed.

A node takes its counts and probabilities from the node that had the same conditions, so
an edit loses exactly the figures that it outdates.
"""

import base64
import zlib
from collections import defaultdict, deque
from dataclasses import replace
from typing import TypeVar

from rulegen.errors import RulegenError
from rulegen.tree.limits import MAX_MODEL_BYTES
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Node
from rulegen.tree.paths import region_keys
from rulegen.tree.storage import dumps, loads
from rulegen.tree.text.tokens import Mistake

T = TypeVar("T")


def figures_line(model: TreeModel) -> str:
    return "figures " + base64.b64encode(zlib.compress(dumps(model).encode())).decode()


def unpack(packed: str, line: int) -> TreeModel:
    try:
        data = zlib.decompressobj().decompress(
            base64.b64decode(packed), MAX_MODEL_BYTES
        )
        return loads(data.decode(), "figures")
    except (ValueError, zlib.error, RulegenError):
        raise Mistake(
            line,
            "the figures are damaged. Restore this line, or delete it to go without them.",
        ) from None


def matching_nodes(model: TreeModel, origin: TreeModel | None) -> list[Node | None]:
    """For each node, the one in `origin` that took the same rows, in `model`'s classes."""
    if origin is None or not _counts_alike(model, origin):
        return [None] * len(model.tree.nodes)
    # Several nodes can have one key; leaves then pair up in order, as do inner nodes.
    alike: dict[tuple[int, bool], deque[Node]] = defaultdict(deque)
    for key, node in zip(region_keys(origin), origin.tree.nodes, strict=True):
        alike[key, node.split is None].append(node)
    places = {label: i for i, label in enumerate(origin.target.classes)}
    order = [places.get(label) for label in model.target.classes]

    def match(key: int, node: Node) -> Node | None:
        is_leaf = node.split is None
        queue = alike[key, is_leaf] or alike[key, not is_leaf]
        if not queue:
            return None
        old = queue.popleft() if len(queue) > 1 else queue[0]
        counts = old.counts and replace(
            old.counts, class_rows=_reordered(old.counts.class_rows, order, 0)
        )
        return Node(_reordered(old.value, order, 0.0), counts)

    return list(map(match, region_keys(model), model.tree.nodes))


def _reordered(
    by_class: tuple[T, ...], order: list[int | None], zero: T
) -> tuple[T, ...]:
    if not order or not by_class:
        return by_class
    return tuple(zero if i is None else by_class[i] for i in order)


def _counts_alike(model: TreeModel, origin: TreeModel) -> bool:
    """Whether both read cells in one way and count the same thing. Classes may be added."""
    new, old = model.target, origin.target
    cleaning = {c.name: (c.trim, {*c.markers}, c.sparse) for c in origin.columns}
    return (
        new.name == old.name
        and bool(new.classes) == bool(old.classes)
        and {*map(repr, old.classes)} <= {*map(repr, new.classes)}
        and all(
            cleaning[c.name] == (c.trim, {*c.markers}, c.sparse)
            for c in model.columns
            if c.name in cleaning
        )
    )
