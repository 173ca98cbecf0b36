"""A model's rules tried on rows whose target is known."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rulegen import scores
from rulegen.emit.evidence import Evidence
from rulegen.options.tables import Reading
from rulegen.table.scoring import read_rows
from rulegen.tree.model import TreeModel


def measure(
    model: TreeModel,
    data: Any,
    reading: Reading,
    label: str | None = None,
    note: Callable[[str], None] = lambda text: None,
) -> Evidence:
    """The figures of every node on a table. `note` is told how the table was read."""
    rows = read_rows(data, model.columns, model.n_inputs, reading, model.target)
    for text in rows.notes:
        note(text)
    is_file = isinstance(data, str | os.PathLike) and str(data) != "-"
    return Evidence(
        label or (Path(data).name if is_file else "data"),
        scores.node_counts(model, rows),
        () if model.target.classes else scores.node_means(model, rows),
        scores.score(model, rows),
    )
