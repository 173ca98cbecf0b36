"""A source's classes, under its own labels or the user's. A model keeps them sorted."""

from collections.abc import Sequence
from dataclasses import replace

from rulegen.errors import RulegenError
from rulegen.importers.features import plain
from rulegen.importers.source import Source
from rulegen.tree.columns import Label, Target


def relabelled(source: Source, labels: Sequence[Label]) -> Source:
    """`labels` are in the library's order."""
    labels = list(map(plain, labels))
    if len(labels) != len(source.classes):
        raise RulegenError(
            f"The model has {len(source.classes)} classes, and {len(labels)} were given."
        )
    order, combine = _sorted(labels), source.combine
    if order == labels:
        return replace(source, classes=labels)
    if combine is None or combine.link == "identity":
        raise RulegenError(
            "A tree or forest gives a tie to its first class, so the labels must be in "
            "sorted order, as a LabelEncoder has them. Or fit it on the labels themselves."
        )
    if combine.link == "logistic":
        return replace(source, classes=labels)
    trees = [t._replace(adds_to=order.index(labels[t.adds_to])) for t in source.trees]
    base = tuple(combine.base[labels.index(label)] for label in order if combine.base)
    combine = replace(combine, base=base)
    return replace(source, classes=order, trees=trees, combine=combine)


def source_target(source: Source, name: str) -> Target:
    """Of two classes, the library's second is the positive one."""
    classes = _sorted(source.classes)
    positive = classes.index(source.classes[1]) if len(classes) == 2 else None
    return Target(name, tuple(classes), positive)


def _sorted(labels: Sequence[Label]) -> list[Label]:
    types = set(map(type, labels))
    if (
        len(types) > 1
        or types - {str, int, float, bool}
        or len({*labels}) < len(labels)
    ):
        raise RulegenError(
            "The classes must all differ, and be all text, all numbers or all booleans."
        )
    return sorted(labels)
