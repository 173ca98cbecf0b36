"""The standalone Python module."""

from collections.abc import Iterator
from dataclasses import dataclass

from rulegen.emit.branching import steps
from rulegen.emit.python.conditions import condition
from rulegen.emit.python.literals import identifiers, literal
from rulegen.emit.python.wrapping import wrap_long_lines
from rulegen.emit.render import render
from rulegen.tree.columns import Column, Label
from rulegen.tree.markers import MARKERS, markers_beside
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Node, ThresholdSplit
from rulegen.tree.storage import fingerprint
from rulegen.tree.value_types import sentinels, value_type

# By reader, the types that need no call to it. Calls would double the time of a row.
_READY_TYPES = {
    "number": ("float", "int"),
    "text": ("str",),
    "integer": ("int",),
    "boolean": ("bool",),
    "date": ("date",),
    "timestamp": (),
}


@dataclass(frozen=True)
class _Input:
    column: Column
    variable: str
    # The module's function for this column is `_as_<reader>`.
    reader: str
    ready_types: tuple[str, ...]

    @property
    def markers(self) -> tuple[str | float, ...]:
        return (*self.column.markers, *sentinels(self.column).values())


def to_python(model: TreeModel) -> str:
    inputs = _inputs(model)
    target, tree = model.target, model.tree
    source = render(
        "python/module.py.j2",
        literal=literal,
        fingerprint=fingerprint(model),
        target=target,
        label_type=type(target.answer(tree.nodes[-1].value)).__name__,
        weighted=model.weighted,
        inputs=inputs,
        readers={entry.reader for entry in inputs},
        has_sentinels=any(map(sentinels, model.columns)),
        gaps=sorted({"", *MARKERS}),
        kept={c.name: kept for c in model.columns if (kept := _kept_categories(c))},
        lines=_tree_lines(model, inputs),
        probabilities={
            number: _probabilities(tree.nodes[leaf], target.classes)
            for leaf, number in tree.rule_numbers.items()
        },
    )
    return wrap_long_lines(source)


def _inputs(model: TreeModel) -> list[_Input]:
    # From 2**53 on, an int and its float can fall on different sides of a threshold.
    huge = {
        node.split.column
        for node in model.tree.nodes
        if isinstance(node.split, ThresholdSplit) and abs(node.split.threshold) >= 2**53
    }
    variables = identifiers(column.name for column in model.columns)
    inputs = []
    for place, column in enumerate(model.columns):
        reader = value_type(column)
        needs_float = reader == "number" and place in huge
        ready = ("float",) if needs_float else _READY_TYPES[reader]
        inputs.append(_Input(column, variables[place], reader, ready))
    return inputs


def _kept_categories(column: Column) -> tuple[str, ...]:
    """The text that a file's reader must not trim or take for a missing value."""
    texts = (value for value in column.categories if isinstance(value, str))
    kept = {text for text in texts if text in MARKERS or text != text.strip(" ")}
    if column.kind == "category":
        kept |= MARKERS - markers_beside(column.categories)
    return tuple(sorted(kept))


def _tree_lines(model: TreeModel, inputs: list[_Input]) -> Iterator[dict[str, object]]:
    for step in steps(model):
        line: dict[str, object] = {"keyword": step.keyword, "level": step.level}
        if step.test is not None:
            entry = inputs[step.test.column]
            line["condition"] = condition(step.test, entry.column, entry.variable)
        elif step.keyword == "return":
            answer = model.target.answer(model.tree.nodes[step.leaf].value)
            line["answer"] = literal(answer)
            line["rule"] = model.tree.rule_numbers[step.leaf]
        yield line


def _probabilities(leaf: Node, classes: tuple[Label, ...]) -> str:
    """The classes above 0, each as a share of rows where that is the very same float."""
    entries = []
    for k, label in enumerate(classes):
        share, counts = leaf.value[k], leaf.counts
        if counts and counts.rows and counts.class_rows[k] / counts.rows == share:
            written = f"{counts.class_rows[k]} / {counts.rows}"
        else:
            written = literal(float(share))
        if share:
            entries.append(f"{literal(label)}: {written}")
    return "{" + ", ".join(entries) + "}"
